import { fill, h, newId } from "../lib/dom.js";
import { busy, dressed } from "./buttons.js";
import { problem } from "./notices.js";
import { toastProblem } from "./toast.js";

/** @import { Attributes, Child } from "../lib/dom.js" */

const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** The server's rule for the name of a scope's level, a profile or an automation. */
export const NAME = {
  required: true,
  maxlength: 100,
  pattern: "[A-Za-z0-9][\\w.\\-]*",
  title: "Letters, digits, . _ and -",
};

/**
 * A form that shows its own failure, above its buttons, or in a toast if it has been closed or left by then.
 * @param {{submit: () => unknown, action: string | false, look?: import("./buttons.js").Look, others?: Child}} options
 * @param {Child[]} fields
 */
export function form({ submit, action, look, others }, ...fields) {
  const { attributes, content } = dressed(action || "", { look: "primary", ...look });
  const [trouble, send] = [h("div", { class: "slot" }), h("button", attributes, content)];
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    fill(trouble);
    if (action) busy(send, submit, report);
  };
  /** @param {Error} error */
  const report = (error) =>
    send.checkVisibility() ? fill(trouble, problem(error)).scrollIntoView({ block: "nearest" }) : toastProblem(error);
  const foot = h("div", { class: "form-foot stack" }, trouble, h("div", { class: "cluster" }, action && send, others));
  return h("form", { class: "stack", onsubmit }, ...fields, foot);
}

/** @param {string} label @param {HTMLElement} control @param {Child} [help] */
export function field(label, control, help) {
  control.id ||= newId();
  const helpId = newId();
  if (help) control.setAttribute("aria-describedby", helpId);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    help && h("p", { class: "help", id: helpId }, help),
  );
}

/** Fields side by side, where there is room. @param {Child[]} fields */
export const pair = (...fields) => h("div", { class: "pair" }, ...fields);

/** @param {Attributes} attributes */
export const input = (attributes = {}) => h("input", { ...VERBATIM, ...attributes });

/** @param {string} text @param {Attributes} attributes */
export const textarea = (text, attributes = {}) => h("textarea", { ...VERBATIM, rows: 3, ...attributes }, text);

/**
 * One value, which may be pasted with several lines: an `input` would drop the line ends of a key without a word.
 * @param {{text?: string, hidden?: boolean, required?: boolean}} options
 */
export function valueInput({ text = "", hidden, required }) {
  const control = textarea(text, { rows: 1, required, class: hidden ? "value masked" : "value" });
  control.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    control.form?.requestSubmit();
  });
  return control;
}

/** Without the line end that copying a whole line brings. @param {HTMLTextAreaElement} control */
export const valueOf = (control) => control.value.replace(/\n$/, "");

/** @param {(string | [string, string])[]} choices Each a value, or a value and its text. @param {string | null} [chosen] */
export const options = (choices, chosen) =>
  choices.map((choice) => {
    const [value, text] = typeof choice === "string" ? [choice, choice] : choice;
    return h("option", { value, selected: value === chosen }, text);
  });

/** @param {Parameters<typeof options>} given */
export const select = (...given) => h("select", {}, options(...given));

/** @param {HTMLInputElement} control @param {string} label @param {Child} [help] */
export const labelled = (control, label, help) =>
  h("label", { class: "choice" }, control, h("span", {}, label, help && h("span", { class: "help" }, help)));

/** @param {boolean} checked */
export const checkbox = (checked = false) => h("input", { type: "checkbox", checked });

/**
 * A choice of one, each given as its value, label and help.
 * @param {string} legend
 * @param {[string, string, Child?][]} choices
 * @param {string} [chosen]
 */
export function radios(legend, choices, chosen) {
  const name = newId();
  const element = h(
    "fieldset",
    { class: "radios" },
    h("legend", {}, legend),
    choices.map(([value, label, help]) =>
      labelled(h("input", { type: "radio", name, value, required: true, checked: value === chosen }), label, help),
    ),
  );
  return { element, value: () => element.querySelector(":checked")?.getAttribute("value") ?? "" };
}

/** @param {string} summary @param {Child[]} content */
export const disclosure = (summary, ...content) =>
  h("details", {}, h("summary", {}, summary), h("div", { class: "stack" }, ...content));
