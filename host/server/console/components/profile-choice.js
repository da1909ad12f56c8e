import { list } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { chain } from "../lib/scopes.js";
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
  let wanted = "";
  return {
    element,
    /** @param {string} scope */
    async offer(scope) {
      wanted = scope;
      fill(element, options(always));
      /** @type {Api.Profile[]} */
      const profiles = await list("profiles", { scope });
      if (wanted !== scope) return;
      const usable = chain(scope).flatMap((level) => profiles.filter((it) => it.scope === level && !it.archived));
      element.append(...options(usable.map((it) => [`${it.scope}/${it.name}`, `${it.name} (${it.scope})`])));
    },
    /** @returns {Api.Choice} */
    value: () => (element.value === "default" || element.value === "none" ? element.value : { named: element.value }),
  };
}
