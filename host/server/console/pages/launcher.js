import { body, card, empty, linkButton, page, problem, rows } from "../components/blocks.js";
import { disclosure, field, form, input, pair, select } from "../components/forms.js";
import { launchRow } from "../components/launch-rows.js";
import { profileChoice } from "../components/profile-choice.js";
import { get, path, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { facts } from "../lib/format.js";
import { links } from "../lib/links.js";
import { go } from "../lib/router.js";
import { listProjects, repositoryOf } from "../lib/scopes.js";
import { may } from "../lib/session.js";
import { noProjects } from "./projects.js";

const LAST_PROJECT = "prestage.project";
const RECENT = 6;

/**
 * Starts a launch and opens its page.
 * @param {Api.Project} project
 * @param {{choice?: Api.Choice, reference?: string | null}} settings
 */
export async function launch(project, settings = {}) {
  const request = {
    scope: project.scope,
    repository: repositoryOf(project),
    agent: "project",
    wait: false,
    ...settings,
  };
  const { id } = await post("launches", request);
  localStorage.setItem(LAST_PROJECT, project.scope);
  go(links.launch(id));
}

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
    const runs = profile
      ? ["Runs ", h("a", { href: links.profile(profile) }, profile.name), ` of ${profile.scope}`]
      : "Runs no script";
    if (turn === asked) fill(plan, facts(repositories[0] ?? "No repository", runs));
  }

  /** @param {Promise<unknown>} work */
  const watch = (work) =>
    work.then(
      () => fill(trouble),
      (error) => fill(trouble, problem(error)),
    );
  const pick = () => watch(Promise.all([choice.offer(project().scope), explain()]));
  picker.onchange = pick;
  choice.element.onchange = () => watch(explain());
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

/** @type {import("../lib/router.js").Page} */
export async function launcherPage({ params }) {
  const [projects, recent] = await Promise.all([listProjects(), get("launches", { all: true, limit: RECENT })]);
  const content = !may("launch")
    ? h(
        "div",
        { class: "card" },
        empty("lock", "This token can only view", "Launching takes a token with the launch role."),
      )
    : projects.length
      ? await launchForm(projects, params.scope ?? localStorage.getItem(LAST_PROJECT))
      : h("div", { class: "card" }, noProjects());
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
