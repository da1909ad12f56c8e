import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { icon } from "./icons.js";
import { notice, problem } from "./notices.js";

const SHOWN_MILLIS = 4000;
const MOST = 3;

export const toasts = h("section", { class: "toasts", "aria-label": "Messages", "aria-live": "polite" });

/** @param {HTMLElement} message @param {{stays?: boolean}} options */
function toast(message, { stays } = {}) {
  const dismiss = () => message.remove();
  message.append(h("button", { class: "button quiet", "aria-label": "Dismiss", onclick: dismiss }, icon("cross")));
  toasts.append(message);
  // Good news is counted apart, so that it never pushes out a failure that has not been read.
  const alike = toasts.querySelectorAll(stays ? ":scope > :not(.good)" : ":scope > .good");
  if (alike.length > MOST) alike[0].remove();
  if (!stays) setTimeout(dismiss, SHOWN_MILLIS);
}

/** @param {Error} error */
export const toastProblem = (error) => toast(problem(error), { stays: true });

/** Says that a change was made, with what the server had to add. @param {string} text @param {string[]} warnings */
export function done(text, warnings = []) {
  toast(notice("good", text));
  const [first, ...others] = warnings.map(sentence);
  if (first) toast(notice("warning", first, ...others), { stays: true });
}
