import { h, newId } from "../lib/dom.js";
import { muted } from "./blocks.js";
import { button } from "./buttons.js";
import { form } from "./forms.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * A form over the page, which closes once `submit` has succeeded. With no `submit` it only tells.
 * @param {{title: string, action?: string, submit?: () => unknown, isDangerous?: boolean, after?: () => unknown}} options
 * @param {Child[]} content
 */
export function dialog({ title, action = "Done", submit, isDangerous, after }, ...content) {
  const id = newId();
  const element = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title));
  element.onclose = () => element.remove();
  const finish = async () => {
    await submit?.();
    element.close();
    await after?.();
  };
  const cancel = submit && button("Cancel", () => element.close());
  element.append(
    form({ submit: finish, action, look: isDangerous ? { look: "danger" } : {}, others: cancel }, ...content),
  );
  document.body.append(element);
  element.showModal();
  if (isDangerous) cancel?.focus();
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title
 * @param {Child} consequence
 * @param {string} action
 * @param {() => unknown} submit
 * @param {() => unknown} [after]
 */
export const confirm = (title, consequence, action, submit, after) =>
  dialog({ title, action, submit, after, isDangerous: true }, muted(consequence));
