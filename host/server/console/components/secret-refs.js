import { fill, h, newId } from "../lib/dom.js";
import { linesOf } from "../lib/format.js";
import { badge, cluster, muted } from "./blocks.js";
import { button } from "./buttons.js";
import { field, input, options } from "./forms.js";

/** @param {Api.Secret | undefined} secret @param {string} scope */
function whereStored(secret, scope) {
  if (!secret) return badge("Not stored at this level or above", "warning");
  const isWithheld = secret.scope !== scope && !secret.shared;
  return isWithheld ? badge(`Not shared by ${secret.scope}`, "warning") : badge(`Stored at ${secret.scope}`, "good");
}

/**
 * Edits the secrets that a profile's scripts get. It deals in names alone.
 * @param {Api.SecretRef[]} references
 * @param {Map<string, Api.Secret>} stored
 * @param {string} scope Where the profile is kept.
 */
export function secretRefs(references, stored, scope) {
  const [listId, entries] = [newId(), h("div", { class: "stack" })];
  /** @type {Map<HTMLElement, () => Api.SecretRef>} */
  const readers = new Map();

  /** @param {Api.SecretRef} reference */
  function add(reference) {
    const name = input({ class: "mono", required: true, list: listId, value: reference.name });
    const variable = input({
      class: "mono",
      value: reference.variable !== reference.name && reference.variable,
      placeholder: "The same",
    });
    const hosts = input({ class: "mono", value: reference.hosts?.join(", "), placeholder: "None" });
    const state = h("span");
    const describe = () => fill(state, name.value && whereStored(stored.get(name.value.trim()), scope));
    const drop = () => {
      readers.delete(entry);
      entry.remove();
      more.focus();
    };
    const entry = h(
      "div",
      { class: "reference" },
      field("Secret", name, state),
      field("Variable", variable),
      field("Bound to hosts", hosts),
      button("", drop, { look: "quiet", icon: "cross", name: "Take this secret out" }),
    );
    name.oninput = describe;
    describe();
    readers.set(entry, () => ({
      ...reference,
      name: name.value.trim(),
      variable: variable.value.trim() || name.value.trim(),
      hosts: linesOf(hosts.value.replace(/[\s,]+/g, "\n")),
    }));
    entries.append(entry);
    return name;
  }

  const more = button("Add a secret", () => add({ name: "", variable: "" }).focus(), { icon: "plus" });
  references.forEach(add);
  return {
    content: [
      entries,
      h("datalist", { id: listId }, options([...stored.keys()])),
      cluster(more),
      muted(
        "A secret that is bound to hosts never enters the sandbox: the server adds it to HTTPS requests to those hosts.",
      ),
    ],
    value: () => [...readers.values()].map((read) => read()),
  };
}
