import { path } from "../lib/api.js";
import { every, h, oncePerFrame, update } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { Story } from "../lib/story.js";
import { follow } from "../lib/stream.js";
import { body, card, muted } from "./blocks.js";
import { icon } from "./icons.js";
import { logView } from "./log.js";
import { problem } from "./notices.js";
import { timeline } from "./timeline.js";

const TICK_MILLIS = 250;

/**
 * The parts of a page that follow a launch's events: what it is doing, its timeline and its output.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {{onChange?: () => void, onRefusal?: () => void}} listeners
 */
export function liveLaunch(id, signal, { onChange, onRefusal } = {}) {
  const [story, log] = [new Story(), logView()];
  /** Work before the launch is on record. @type {{what: string, done: number, total: number | null} | undefined} */
  let preparing;
  let isRefused = false;

  const [doing, elapsed] = [h("strong", { role: "status" }), h("span", { class: "figure" })];
  const [latest, meter] = [h("code", { class: "latest" }), h("progress", { "aria-label": "Progress", hidden: true })];
  const now = h(
    "section",
    { class: "card now", "aria-label": "Current step", hidden: true },
    icon("busy"),
    doing,
    elapsed,
    latest,
    meter,
  );
  const [trouble, entries] = [h("div", { class: "slot" }), h("div")];

  const drawNow = oncePerFrame(() => {
    const attempt = story.latest;
    now.hidden = isRefused || !!attempt?.isOver;
    if (now.hidden) return;
    const progress = attempt ? attempt.progress : preparing;
    update(doing, attempt?.doing ?? preparing?.what ?? "Fetching the repository and the image");
    update(elapsed, attempt && duration(Date.now() - attempt.start));
    update(latest, log.latest().slice(0, 300));
    meter.hidden = !progress?.total;
    if (progress?.total) meter.value = progress.done / progress.total;
  });
  const drawTimeline = oncePerFrame(() =>
    update(entries, story.latest ? timeline(story) : body(muted("Nothing yet."))),
  );
  const changed = oncePerFrame(() => onChange?.());

  follow(path`launches/${id}/events`, {
    query: { output: true, words: true },
    signal,
    events: {
      progress: (progress) => (preparing = progress),
      timeline(event) {
        story.add(event);
        [drawNow, drawTimeline, changed].forEach((draw) => draw());
      },
      output(output) {
        log.add(output);
        drawNow();
      },
    },
    onTrouble(error, isFinal = false) {
      isRefused = isFinal;
      update(trouble, error && problem(error, isRefused ? "bad" : "warning"));
      drawNow();
      if (isRefused) onRefusal?.();
    },
  });
  every(TICK_MILLIS, signal, () => {
    drawNow();
    if (story.latest?.step) drawTimeline();
  });
  drawTimeline();
  return { story, status: [trouble, now], timeline: card({ title: "Timeline" }, entries), output: log.element };
}
