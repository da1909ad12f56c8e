import { body, card, empty, page, panel, rows } from "../components/blocks.js";
import { linkButton } from "../components/buttons.js";
import { disclosure, field, form, input, pair, select } from "../components/forms.js";
import { lastProject, launch } from "../components/launch-controls.js";
import { launchRow } from "../components/launch-rows.js";
import { reportIn } from "../components/notices.js";
import { profileChoice } from "../components/profile-choice.js";
import { profileLink } from "../components/profiles.js";
import { noProjects } from "../components/projects.js";
import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { facts } from "../lib/format.js";
import { listProjects } from "../lib/scopes.js";
import { may } from "../lib/session.js";

const RECENT = 6;

/** @param {Api.Project[]} projects @param {string | null} first */
function launchForm(projects, first) {
  const picker = select(
    projects.map((it) => it.scope),
    first,
  );
  const [choice, reference] = [profileChoice(), input({ placeholder: "The default branch" })];
  const [plan, trouble] = [h("span", { "aria-live": "polite" }), h("div", { class: "slot" })];
  const project = () => projects[picker.selectedIndex];
  let asked = 0;

  async function explain() {
    const [turn, { scope, repositories }, chosen] = [++asked, project(), choice.value()];
    const query = typeof chosen === "string" ? { no_profile: chosen === "none" } : { profile: chosen.named };
    /** @type {Api.Explanation} */
    const { profile } = await get(path`scopes/${scope}/explanation`, query);
    const runs = profile ? ["Runs ", profileLink(profile), ` of ${profile.scope}`] : "Runs no script";
    if (turn === asked) fill(plan, facts(repositories[0] ?? "No repository", runs));
  }

  const pick = () => reportIn(trouble, Promise.all([choice.offer(project().scope), explain()]));
  picker.onchange = pick;
  choice.element.onchange = () => reportIn(trouble, explain());
  const submit = () => launch(project(), { choice: choice.value(), reference: reference.value.trim() || null });
  const element = form(
    { submit, action: "Launch", look: { icon: "play" } },
    field("Project", picker, plan),
    trouble,
    disclosure(
      "Advanced settings",
      pair(field("Sandbox profile", choice.element), field("Branch, tag or commit", reference)),
    ),
  );
  return pick().then(() => h("div", { class: "card launcher" }, body(element)));
}

/** @type {import("../components/router.js").Page} */
export async function launcherPage({ params }) {
  const [projects, recent] = await Promise.all([listProjects(), get("launches", { all: true, limit: RECENT })]);
  const content = !may("launch")
    ? panel(empty("lock", "This token can only view", "Launching takes a token with the launch role."))
    : projects.length
      ? await launchForm(projects, params.scope ?? lastProject())
      : panel(noProjects());
  const all = linkButton("All launches", "#/launches", { look: "quiet" });
  return page(
    {
      title: "Launch a sandbox",
      about: "Pick a project. Its sandbox comes set up and ready for an agent.",
      narrow: true,
    },
    content,
    recent.items.length > 0 && card({ title: "Recent launches", actions: all }, rows(recent.items.map(launchRow))),
  );
}
