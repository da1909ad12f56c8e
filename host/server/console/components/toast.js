import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

const SHOWN_MILLIS = 4000;
const MOST = 3;

export const toasts = h("section", { class: "toasts", "aria-label": "Messages", "aria-live": "polite" });

/** @param {HTMLElement} message @param {{stays?: boolean}} options */
export function toast(message, { stays } = {}) {
  const dismiss = () => message.remove();
  message.append(h("button", { class: "button quiet", "aria-label": "Dismiss", onclick: dismiss }, icon("cross")));
  toasts.append(message);
  if (toasts.childElementCount > MOST) toasts.firstElementChild?.remove();
  if (!stays) setTimeout(dismiss, SHOWN_MILLIS);
}
