import { body, card, cluster, muted, page } from "../components/blocks.js";
import { copyable } from "../components/buttons.js";
import { callsView } from "../components/calls.js";
import { controls } from "../components/launch-controls.js";
import { statusBadge } from "../components/launch-rows.js";
import { liveLaunch } from "../components/live-launch.js";
import { notice, reportIn } from "../components/notices.js";
import { get, path } from "../lib/api.js";
import { every, fill, h, update } from "../lib/dom.js";
import { code, count, duration, facts, sentence, when } from "../lib/format.js";
import { links } from "../lib/links.js";
import { may } from "../lib/session.js";

/** @import { Story } from "../lib/story.js" */

const [POLL_MILLIS, PAUSE_MILLIS] = [2000, 200];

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

/** @type {import("../components/router.js").Page} */
export async function launchPage({ params, signal }) {
  /** Only `id` and `status` are there until it is on record. @type {Api.Launch} */
  let launch = await get(path`launches/${params.id}`);
  const { id } = launch;
  const [status, about, actions] = [h("span"), h("span"), cluster()];
  const [warning, names, summary, calls] = [h("div", { class: "slot" }), body(), body(), callsView(id)];
  const trouble = h("div", { class: "slot" });
  const onRefusal = () => {
    // Only a launch that never came on record has no other way to tell that it failed.
    if (!launch.scope) launch = { ...launch, status: "failed" };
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

  async function catchUp() {
    while (isStale && !signal.aborted) {
      isStale = false;
      launch = await get(path`launches/${id}`);
      draw();
      if (launch.scope) await calls.load(live.story.calls, launch.status === "ready" && may("launch"));
      await new Promise((resume) => setTimeout(resume, PAUSE_MILLIS));
    }
  }

  /** One request at a time, and one more if anything happened meanwhile. */
  async function reload() {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    await reportIn(trouble, catchUp(), "warning");
    isLoading = false;
  }

  // A call that has begun is on no timeline yet, and no event may follow a request that failed.
  every(POLL_MILLIS, signal, () => (launch.status === "ready" || trouble.hasChildNodes()) && reload());
  draw();
  return page(
    { title: `Launch ${id}`, trail: [["Launches", "#/launches"]], badge: status, about, actions },
    live.status,
    trouble,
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
