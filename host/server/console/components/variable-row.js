import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { code, count, facts } from "../lib/format.js";
import { may } from "../lib/session.js";
import { describeHosts, hostsOf, storeSecret, storeVariables } from "../lib/values.js";
import { badge, row } from "./blocks.js";
import { button } from "./buttons.js";
import { checkbox, field, form, labelled, valueInput, valueOf } from "./forms.js";
import { removeButton } from "./removal.js";
import { refresh } from "./router.js";
import { done } from "./toast.js";

/**
 * @typedef {object} Item A value that a project has or needs.
 * @property {string} name
 * @property {Api.Variable | Api.Secret} [stored]
 * @property {boolean} [isSecret] Whether it is kept as a secret, for install steps alone.
 * @property {boolean} [isSensitive]
 * @property {string} [about]
 * @property {HTMLElement} [otherwise] Its badge while nothing is stored.
 */

/** Says how far a change has reached. @param {Api.ChangedVariables} changed */
export function reportSaved({ names, reached, unreached, warnings }) {
  const sandboxes = (/** @type {string[]} */ ids) => `${ids.length} live ${ids.length === 1 ? "sandbox" : "sandboxes"}`;
  const saved = `Saved ${names.length === 1 ? names[0] : count(names.length, "variable")}`;
  const late = unreached.length
    ? [`${sandboxes(unreached)} did not answer, and will catch up before the next command`]
    : [];
  done(reached.length ? `${saved}, and sent it to ${sandboxes(reached)}` : saved, [...late, ...warnings]);
}

/** A field for a value, with the choice to keep it from view. @param {string} label @param {Item} item */
export function valueFields(label, { stored, isSecret, isSensitive }) {
  const text = stored && "value" in stored ? stored.value : null;
  const isSealed = !!isSecret || (!!stored && text === null);
  const sensitive = checkbox(isSealed || (!stored && isSensitive));
  const value = valueInput({ text: text ?? "", hidden: sensitive.checked, required: sensitive.checked });
  sensitive.onchange = () => (value.required = value.classList.toggle("masked", sensitive.checked));
  const help = isSecret
    ? "Stored as a secret, which only install steps get."
    : isSealed && "The stored value is never shown.";
  return {
    content: [
      field(label, value, help),
      !isSealed && labelled(sensitive, "Sensitive", "Masked in output, and never shown again."),
    ],
    read: () => ({ value: valueOf(value), sensitive: sensitive.checked }),
  };
}

/** A row whose field is behind its Edit button. @param {string} scope @param {Item} item */
export function variableRow(scope, item) {
  const { name, stored, isSecret, about, otherwise } = item;
  const text = stored && "value" in stored ? stored.value : null;
  /** @type {HTMLElement | undefined} */
  let editor;

  function close() {
    editor?.remove();
    edit.ariaExpanded = "false";
    edit.focus();
  }

  function open() {
    const fields = valueFields(`Value of ${name}`, item);
    const submit = async () => {
      // The row says where the value goes, so a secret that overrides an inherited one is bound as that was.
      const hosts = stored?.scope === scope ? undefined : hostsOf(stored);
      if (isSecret) done(`Stored ${name}`, (await storeSecret(scope, name, fields.read().value, hosts)).warnings);
      else reportSaved(await storeVariables(scope, [{ name, ...fields.read() }]));
      close();
      await refresh();
    };
    const route = () => path`scopes/${scope}/${isSecret ? "secrets" : "variables"}/${name}`;
    const consequence = isSecret ? "Install steps will no longer get it." : "Live sandboxes lose it too.";
    const others = [button("Cancel", close), stored?.scope === scope && removeButton(name, consequence, route)];
    editor = h(
      "div",
      { class: "row-editor", onkeydown: (event) => event.key === "Escape" && close() },
      form({ submit, action: "Save", others }, fields.content),
    );
    element.append(editor);
    edit.ariaExpanded = "true";
    editor.querySelector("textarea")?.focus();
  }

  const edit = button("Edit", () => (editor?.isConnected ? close() : open()), { look: "quiet", name: `Edit ${name}` });
  edit.ariaExpanded = "false";
  const kind = isSecret ? "Secret" : text === null && "Sensitive";
  const element = row({
    title: code(name),
    detail: facts(
      !!text && h("span", { class: "mono clipped" }, text),
      stored && kind,
      describeHosts(stored),
      stored && stored.scope !== scope && `from ${stored.scope}`,
      about,
    ),
    aside: [stored ? badge("Set", "good") : (otherwise ?? badge("Not set")), may("admin", scope) && edit],
  });
  return element;
}
