import { list } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { usableProfiles } from "../lib/scopes.js";
import { options, select } from "./forms.js";

/** @param {Api.Choice} choice */
export const describeChoice = (choice) =>
  typeof choice === "string" ? { default: "default profile", none: "no profile" }[choice] : `profile ${choice.named}`;

/** A choice among the default, None and each profile that a project can use. */
export function profileChoice() {
  /** @type {[string, string][]} */
  const always = [
    ["default", "The project's default"],
    ["none", "None"],
  ];
  const element = select(always);
  let asked = 0;
  return {
    element,
    /** @param {string} scope */
    async offer(scope) {
      const turn = ++asked;
      fill(element, options(always));
      const usable = usableProfiles(scope, await list("profiles", { scope }));
      if (turn !== asked) return;
      element.append(...options(usable.map((it) => [`${it.scope}/${it.name}`, `${it.name} (${it.scope})`])));
    },
    /** @returns {Api.Choice} */
    value: () => (element.value === "default" || element.value === "none" ? element.value : { named: element.value }),
  };
}
