import { badge, body, empty, listing, muted, page, row } from "../components/blocks.js";
import { button, copyable } from "../components/buttons.js";
import { dialog } from "../components/dialog.js";
import { NAME, field, input, pair, select } from "../components/forms.js";
import { reportIn } from "../components/notices.js";
import { describeChoice, profileChoice } from "../components/profile-choice.js";
import { removeButton } from "../components/removal.js";
import { refresh } from "../components/router.js";
import { done } from "../components/toast.js";
import { get, list, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { code, facts, prose, when } from "../lib/format.js";
import { links } from "../lib/links.js";
import { listProjects } from "../lib/scopes.js";
import { may } from "../lib/session.js";
import { joinWords, splitWords } from "../lib/words.js";

/** @param {string[]} projects */
async function newAutomation(projects) {
  const [name, project, choice] = [input({ ...NAME, placeholder: "nightly" }), select(projects), profileChoice()];
  const agent = input({ class: "mono", required: true, placeholder: "claude -p 'Fix the failing tests'" });
  const [cron, zone] = [
    input({ class: "mono", placeholder: "0 3 * * *" }),
    input({ value: Intl.DateTimeFormat().resolvedOptions().timeZone }),
  ];
  const webhook = input({ class: "mono" });
  const trouble = h("div", { class: "slot" });
  project.onchange = () => reportIn(trouble, choice.offer(project.value));
  await choice.offer(project.value);
  const submit = async () => {
    const automation = {
      name: name.value,
      scope: project.value,
      choice: choice.value(),
      agent: splitWords(agent.value),
      schedule: cron.value.trim() ? { cron: cron.value.trim(), time_zone: zone.value.trim() || null } : null,
      webhook_secret: webhook.value.trim() || null,
    };
    await post("automations", { automation });
    done(`Added ${name.value}`);
  };
  dialog(
    { title: "New automation", action: "Add", submit, after: refresh },
    field("Name", name),
    pair(field("Project", project), field("Sandbox profile", choice.element)),
    trouble,
    field("Agent's command", agent),
    pair(field("Schedule", cron, "As in a crontab. Optional."), field("Time zone", zone)),
    field("Webhook secret's name", webhook, "A stored secret that signs its webhook's requests. Optional."),
  );
}

/** @type {Record<string, import("../components/blocks.js").Tone>} */
const TONES = { running: "busy", succeeded: "good", failed: "bad" };

/** @param {Api.Firing} firing */
const firingRow = ({ time, trigger, status, launch, error }) =>
  row({
    title: when(time),
    href: launch ? links.launch(launch) : undefined,
    detail: facts(trigger, error && prose(error.message)),
    aside: badge(status, TONES[status]),
  });

/** @param {string} scope @param {string} name @param {boolean} hasWebhook */
async function showRuns(scope, name, hasWebhook) {
  const { next, firings } = await get(path`scopes/${scope}/automations/${name}/firings`);
  dialog(
    { title: `Runs of ${name}` },
    next && muted("Next: ", when(next), "."),
    hasWebhook && copyable(`${location.origin}/v1/hooks/${scope.replaceAll("/", ":")}/${name}`, "the webhook's URL"),
    listing(firings.map(firingRow), body(muted("It has not run yet."))),
  );
}

/** @param {Api.Automation} automation */
const automationRow = ({ name, scope, choice, agent, schedule, webhook_secret }) =>
  row({
    title: name,
    badges: [
      schedule && badge(`${schedule.cron} (${schedule.time_zone ?? "UTC"})`, "info"),
      webhook_secret && badge("Webhook", "info"),
    ],
    detail: facts(scope, describeChoice(choice), code(joinWords(agent))),
    aside: [
      button("Runs", () => showRuns(scope, name, !!webhook_secret), { look: "quiet", name: `Runs of ${name}` }),
      may("admin", scope) &&
        removeButton(
          name,
          "It will not run again. Its launches stay.",
          () => path`scopes/${scope}/automations/${name}`,
        ),
    ],
  });

/** @type {import("../components/router.js").Page} */
export async function automationsPage() {
  const [automations, projects] = await Promise.all([list("automations"), listProjects()]);
  const add = () => newAutomation(projects.map((it) => it.scope));
  const actions =
    may("admin") && projects.length > 0 && button("New automation", add, { look: "primary", icon: "plus" });
  return page(
    { title: "Automations", about: "Stored launches that run an agent on a schedule or from a webhook.", actions },
    listing(
      automations.map(automationRow),
      empty("bolt", "No automations", "Give a project an agent's command and a time to run it."),
    ),
  );
}
