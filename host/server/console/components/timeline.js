import { h } from "../lib/dom.js";
import { count, duration, prose } from "../lib/format.js";
import { icon } from "./icons.js";

/** @import { Entry, Story } from "../lib/story.js" */

const ENDINGS = /** @type {Record<string, string>} */ ({
  good: "done",
  bad: "failed",
  busy: "running",
  warning: "cut short",
});

/** @param {Entry} step @param {number} from @param {number} span @param {number} now */
function stepRow({ text, start, end, tone = "busy" }, from, span, now) {
  const millis = (end ?? now) - start;
  const bar = h("i", { "data-span": `${millis}/${span}` });
  bar.style.left = `${(100 * (start - from)) / span}%`;
  bar.style.width = `${(100 * millis) / span}%`;
  return h(
    "li",
    { class: `step ${tone}` },
    icon(tone),
    h("span", { class: "step-name" }, text, h("span", { class: "unseen" }, `, ${ENDINGS[tone]}`)),
    h("span", { class: "track", "aria-hidden": "true" }, bar),
    h("span", { class: "figure" }, duration(millis)),
  );
}

/** @param {Entry} entry */
const momentRow = ({ text, start, tone }) =>
  h(
    "li",
    { class: `moment ${tone ?? ""}` },
    tone ? icon(tone) : h("span", { class: "dot" }),
    h("span", {}, prose(text)),
    h("span", { class: "figure" }, new Date(start).toLocaleTimeString([], { hour12: false })),
  );

/**
 * Each attempt's entries. A step's bar lies where the step did, between the first step's start and the last one's end.
 * @param {Story} story
 */
export const timeline = (story) =>
  story.attempts.map(({ entries, omitted }) => {
    const [steps, now] = [entries.filter((entry) => entry.isStep), Date.now()];
    const from = steps[0]?.start ?? 0;
    const span = Math.max(1, ...steps.map(({ end }) => (end ?? now) - from));
    return h(
      "ol",
      { class: "timeline" },
      entries.map((entry) => (entry.isStep ? stepRow(entry, from, span, now) : momentRow(entry))),
      omitted > 0 &&
        momentRow({ text: `${count(omitted, "event")} from the middle are in \`prestage timeline\``, start: now }),
    );
  });
