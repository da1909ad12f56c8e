import { Problem } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { icon } from "./icons.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "./blocks.js" */

export const loading = (what = "Loading") =>
  h("div", { class: "loading", role: "status" }, h("span", { class: "muted" }, `${what}…`), h("i"), h("i"), h("i"));

/** @param {Tone} tone @param {Child} title @param {Child[]} paragraphs */
export const notice = (tone, title, ...paragraphs) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    icon(tone),
    h(
      "div",
      {},
      h("strong", {}, title),
      paragraphs.map((text) => !!text && h("div", {}, text)),
    ),
  );

/** @param {Error | Api.Failure} error @param {Tone} tone */
export function problem(error, tone = "bad") {
  if (error instanceof Error && !(error instanceof Problem)) console.error(error);
  return notice(tone, sentence(error.message), "hint" in error && error.hint && sentence(error.hint));
}

/**
 * Stands in for content that takes a while.
 * @param {string} what
 * @param {Promise<Child>} content
 */
export function later(what, content) {
  const slot = h("div", { class: "stack" }, loading(what));
  content.catch(problem).then((children) => fill(slot, children));
  return slot;
}

/**
 * Shows in `slot` why `work` failed, or empties it once `work` has succeeded.
 * @param {HTMLElement} slot
 * @param {Promise<unknown>} work
 * @param {Tone} [tone]
 */
export const reportIn = (slot, work, tone) =>
  work.then(
    () => update(slot),
    (error) => update(slot, problem(error, tone)),
  );
