import { remove } from "../lib/api.js";
import { button } from "./buttons.js";
import { confirm } from "./dialog.js";
import { refresh } from "./router.js";
import { done } from "./toast.js";

/**
 * A row's button that deletes what the row stands for, after asking.
 * @param {string} name
 * @param {string} consequence
 * @param {() => string} route
 * @param {[string, string]} verb As an order, and in the past.
 */
export function removeButton(name, consequence, route, [verb, did] = ["Remove", "Removed"]) {
  const submit = () => remove(route()).then(() => done(`${did} ${name}`));
  const ask = () => confirm(`${verb} ${name}?`, consequence, verb, submit, refresh);
  return button(verb, ask, { look: "quiet", name: `${verb} ${name}` });
}
