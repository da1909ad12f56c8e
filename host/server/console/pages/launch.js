import { body, button, card, cluster, copyable, muted, notice, page, problem } from "../components/blocks.js";
import { callsView } from "../components/calls.js";
import { dialog } from "../components/dialog.js";
import { checkbox, labelled } from "../components/forms.js";
import { statusBadge } from "../components/launch-rows.js";
import { liveLaunch } from "../components/live-launch.js";
import { toast } from "../components/toast.js";
import { get, path, post, remove } from "../lib/api.js";
import { every, fill, h, update } from "../lib/dom.js";
import { code, count, duration, facts, sentence, when } from "../lib/format.js";
import { links } from "../lib/links.js";
import { may } from "../lib/session.js";

/** @import { Story } from "../lib/story.js" */

const POLL_MILLIS = 2000;

/** What went wrong, by the step that it went wrong in. @param {Api.Launch} launch @param {Story} story */
function troubles({ error, warnings = [] }, { latest }) {
  const step = latest?.failedStep;
  if (!error && !step && !warnings.length) return null;
  const diagnoses = (latest?.diagnoses ?? []).map(({ cause, fix }) => [sentence(cause), " ", sentence(fix)].flat());
  const title = step ? `The step “${step}” failed` : error ? "The launch failed" : "This launch has a warning";
  const isNews = (/** @type {string} */ text) =>
    !latest?.diagnoses.some(({ cause, fix }) => text.includes(cause) || text.includes(fix));
  const said = [error?.message, error?.hint, ...warnings].map((text) => text && isNews(text) && sentence(text));
  const ending =
    step &&
    latest?.isOver &&
    (error ? "The launch stopped there." : "The launch went on without the rest of the script.");
  return notice(error ? "bad" : "warning", title, ...diagnoses, ...said, ending);
}

/** @param {Story} story */
function handedOver({ handOver }) {
  if (!handOver) return muted("Nothing yet.");
  const { variables, path_entries: folders } = handOver;
  return [
    variables.length ? h("div", { class: "cluster chips" }, variables.map(code)) : muted("No variables."),
    folders > 0 && muted(`${count(folders, "folder")} ahead of `, code("PATH"), "."),
  ];
}

/** @param {Api.Launch} launch @param {Story} story */
function details({ scope, repository, profile, image, backend, warm }, story) {
  /** @type {[string, import("../lib/dom.js").Child][]} */
  const pairs = [
    ["Project", h("a", { href: links.project(scope) }, scope)],
    ["Repository", repository ?? "None"],
    ["Profile", profile ?? "None"],
    ["Image", `${image} (${backend})`],
    ["Start", story.latest?.isOver && (warm ? "Warm, from a snapshot" : "Cold")],
  ];
  return h(
    "dl",
    {},
    pairs.map(([term, value]) => !!value && [h("dt", {}, term), h("dd", {}, value)]),
  );
}

/** @param {Api.Launch} launch @param {() => Promise<void>} reload */
function controls({ id, status, work }, reload) {
  /** @param {string} verb @param {object} [fields] */
  const order = (verb, fields) => post(path`launches/${id}/${verb}`, fields).finally(reload);
  const restart = () => {
    const force = checkbox();
    // The page behind shows the new setup as it runs.
    const after = () =>
      order("restart", { force: force.checked }).catch((error) => toast(problem(error), { stays: true }));
    dialog(
      { title: "Restart in a fresh sandbox?", action: "Restart", submit() {}, after },
      muted(
        "Setup runs again. The agent's commits, edits and new files carry over. Running processes, ignored files and " +
          "anything outside the repository do not.",
      ),
      labelled(force, "Go on even if some work cannot be carried over"),
    );
  };
  const discard = () => {
    const force = checkbox();
    const submit = () => remove(path`launches/${id}`, { force: force.checked });
    dialog(
      { title: "Remove this sandbox?", action: "Remove", submit, after: reload, isDangerous: true },
      muted("Its files are deleted. Its timeline and output stay."),
      !["none", "pulled"].includes(work) && labelled(force, "Also delete work that has not been pulled or pushed"),
    );
  };
  const isKept = status === "ready" || status === "stopped";
  return [
    status === "stopped" && button("Start", () => order("start"), { look: "primary", icon: "play" }),
    isKept && button("Restart", restart, { icon: "restart" }),
    (status === "ready" || status === "starting") && button("Stop", () => order("stop"), { icon: "stop" }),
    isKept && button("Remove", discard, { look: "quiet" }),
  ];
}

/** @type {import("../lib/router.js").Page} */
export async function launchPage({ params, signal }) {
  /** Only `id` and `status` are there until it is on record. @type {Api.Launch} */
  let launch = await get(path`launches/${params.id}`);
  const { id } = launch;
  const [status, about, actions] = [h("span"), h("span"), cluster()];
  const [warning, names, summary, calls] = [h("div", { class: "slot" }), body(), body(), callsView(id)];
  const onRefusal = () => {
    launch = { ...launch, status: "failed" };
    draw();
  };
  const live = liveLaunch(id, signal, { onChange: reload, onRefusal });
  let [isLoading, isStale, offered] = [false, false, ""];

  function draw() {
    const { story } = live;
    const took = story.latest?.readyMillis;
    update(status, statusBadge(launch.status));
    if (!launch.scope) return;
    update(about, facts(launch.scope, when(launch.created), took !== undefined && `ready in ${duration(took)}`));
    update(warning, troubles(launch, story));
    update(names, handedOver(story));
    update(
      summary,
      details(launch, story),
      launch.status === "ready" && copyable(`prestage shell ${id}`, "the command"),
    );
    if (offered === launch.status + launch.work) return;
    offered = launch.status + launch.work;
    const hadFocus = actions.contains(document.activeElement);
    fill(actions, may("launch") && controls(launch, reload));
    if (hadFocus) document.querySelector("h1")?.focus({ preventScroll: true });
  }

  /** One request at a time, and one more if anything happened meanwhile. */
  async function reload() {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    try {
      while (isStale && !signal.aborted) {
        isStale = false;
        launch = await get(path`launches/${id}`);
        draw();
        if (launch.scope) await calls.load(live.story.calls, launch.status === "ready" && may("launch"));
        await new Promise((resume) => setTimeout(resume, 200));
      }
    } catch {
      // The stream reports a server that is away.
    } finally {
      isLoading = false;
    }
  }

  // A call that has begun is on no timeline yet.
  every(POLL_MILLIS, signal, () => launch.status === "ready" && reload());
  draw();
  return page(
    { title: `Launch ${id}`, trail: [["Launches", "#/launches"]], badge: status, about, actions },
    live.status,
    warning,
    h(
      "div",
      { class: "columns" },
      h("div", { class: "stack" }, live.timeline, live.output),
      h(
        "div",
        { class: "stack" },
        card({ title: "Handed over" }, names),
        card({ title: "Details" }, summary),
        calls.element,
      ),
    ),
  );
}
