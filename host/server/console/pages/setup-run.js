import { body, card, cluster, muted } from "../components/blocks.js";
import { button, linkButton } from "../components/buttons.js";
import { disclosure } from "../components/forms.js";
import { launch } from "../components/launch-controls.js";
import { liveLaunch } from "../components/live-launch.js";
import { later, notice, problem } from "../components/notices.js";
import { profileLink } from "../components/profiles.js";
import { setupForm } from "../components/setup-form.js";
import { setupPage } from "../components/setup-page.js";
import { get, path, url } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { code, facts, prose, sentence } from "../lib/format.js";
import { links } from "../lib/links.js";
import { repositoryOf } from "../lib/scopes.js";
import { may } from "../lib/session.js";
import { follow } from "../lib/stream.js";

const PROVEN = { page: "The app runs", answer: "The API answers", tests: "The tests pass" };

/** What the checks saw: the page, or else the text. @param {Api.SetupRun} run */
function evidence({ id, proof, screenshot }) {
  if (!screenshot && !proof) return null;
  const alt = proof
    ? `Screenshot of the running app: ${proof.title || proof.url}`
    : "Screenshot of the page that was refused";
  return h(
    "figure",
    { class: "card proof" },
    h(
      "figcaption",
      {},
      proof ? facts(proof.url && code(proof.url), proof.title, proof.signed_in && "signed in") : "The last page seen",
    ),
    screenshot
      ? h("img", { src: url(path`setups/${id}/screenshot`), alt })
      : h("pre", { class: "answer", tabindex: 0 }, proof?.text),
  );
}

/** @param {Api.SetupRun} run @param {Api.Project} project @returns {import("../lib/dom.js").Child} */
function ending(run, project) {
  const { scope, status, proof, profile, warm, missing, error, warnings } = run;
  const back = linkButton("Open the project", links.project(scope));
  const again = may("admin", scope) && linkButton("Try again", links.project(scope, "setup"), { look: "primary" });
  const asked = () => may("admin", scope) && later("Loading", setupForm(run, repositoryOf(project), "Continue"));
  switch (status) {
    case "running":
      return null;
    case "pending":
      return [notice("info", "This run has not started"), asked()];
    case "needs_input": {
      const names = missing.length
        ? h("div", { class: "cluster chips" }, missing.map(code))
        : "Say what becomes of the present profile.";
      return [notice("warning", "Needs input", names, error && sentence(error.message)), asked()];
    }
    case "failed":
      return [error && problem(error), evidence(run), cluster(again, back)];
    case "ready": {
      const saved = profile && [
        "Saved as the profile ",
        profileLink(profile),
        warm ? ". The next launch starts warm." : ".",
      ];
      return [
        notice("good", PROVEN[proof?.kind ?? "page"], saved),
        warnings.map((warning) => notice("warning", sentence(warning))),
        evidence(run),
        cluster(
          may("launch") && button("Launch a sandbox", () => launch(project), { look: "primary", icon: "play" }),
          back,
        ),
      ];
    }
  }
}

/** @param {Api.SetupRun} run */
const notes = ({ log }) =>
  log.length
    ? h(
        "ol",
        { class: "notes" },
        log.map(({ text, detail }) =>
          h("li", {}, detail ? disclosure(text, h("pre", { class: "answer", tabindex: 0 }, detail)) : prose(text)),
        ),
      )
    : body(muted("Nothing yet."));

/** @type {import("../components/router.js").Page} */
export async function setupRunPage({ params: { id }, signal }) {
  /** @type {Api.SetupRun} */
  const first = await get(path`setups/${id}`);
  const project = await get(path`scopes/${first.scope}`);
  const [trouble, end, now, output] = [0, 1, 2, 3].map(() => h("div", { class: "stack slot" }));
  const [log, following] = [h("div"), { id: "", stop: new AbortController() }];
  const progress = card({ title: "What the run did" }, log);
  let status = "";

  /** @param {Api.SetupRun} run */
  function draw(run) {
    if (status !== run.status) fill(end, ending(run, project));
    status = run.status;
    update(log, notes(run));
    progress.hidden = !run.log.length && status !== "running";
    now.hidden = status !== "running";
    const latest = run.launches.at(-1);
    if (!latest || latest === following.id) return;
    following.stop.abort();
    Object.assign(following, { id: latest, stop: new AbortController() });
    const live = liveLaunch(latest, AbortSignal.any([signal, following.stop.signal]));
    fill(
      now,
      notice("busy", "Setting up in a fresh sandbox", "You can leave this page. The run goes on."),
      live.status,
    );
    fill(output, live.output, live.timeline);
  }

  fill(now, notice("busy", "Starting the run"));
  draw(first);
  if (first.status === "running") {
    const onTrouble = (/** @type {Error | null} */ error) => update(trouble, error && problem(error, "warning"));
    follow(path`setups/${id}/events`, { signal, events: { setup: draw }, onTrouble });
  }
  return setupPage(first.scope, 1, trouble, end, now, progress, output);
}
