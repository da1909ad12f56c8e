import { h } from "../lib/dom.js";
import { icon } from "./icons.js";
import { done, toastProblem } from "./toast.js";

/** @import { Icon } from "./icons.js" */
/** @typedef {{look?: "primary" | "quiet" | "danger", icon?: Icon, name?: string}} Look `name` is for screen readers. */

/**
 * Runs `work` with the control marked as busy. The control is not disabled, which would cost it the focus.
 * @param {HTMLElement} control
 * @param {() => unknown} work
 * @param {(error: Error) => void} report
 */
export async function busy(control, work, report) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    report(/** @type {Error} */ (error));
  } finally {
    control.ariaDisabled = null;
  }
}

/** @param {string} text @param {Look} look */
export const dressed = (text, { look, icon: picture, name }) => ({
  attributes: { class: `button ${look ?? ""}`, "aria-label": name, title: !text && name },
  content: [picture && icon(picture), text],
});

/** @param {string} text @param {() => unknown} act @param {Look} look */
export function button(text, act, look = {}) {
  const { attributes, content } = dressed(text, look);
  const element = h("button", { ...attributes, type: "button" }, content);
  element.addEventListener("click", () => busy(element, act, toastProblem));
  return element;
}

/** @param {string} text @param {string} href @param {Look} look */
export function linkButton(text, href, look = {}) {
  const { attributes, content } = dressed(text, look);
  return h("a", { ...attributes, href }, content);
}

/** Text to take elsewhere. @param {string} text @param {string} what */
export function copyable(text, what) {
  const copy = () => navigator.clipboard.writeText(text).then(() => done("Copied"));
  const control = isSecureContext && button("", copy, { look: "quiet", icon: "copy", name: `Copy ${what}` });
  return h("div", { class: "copyable" }, h("code", {}, text), control);
}
