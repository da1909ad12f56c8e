import { h } from "../lib/dom.js";
import { textarea } from "./forms.js";

const TOKENS =
  /((?<!\S)#.*)|("(?:\\.|[^"\\])*"|'[^']*')|(\$\{[^}]*\}|\$\w+)|((?<!\S)(?:if|then|elif|else|fi|for|while|do|done|case|esac|set|export|echo|sudo)(?![^\s;]))/g;
const CLASSES = ["comment", "string", "variable", "keyword"];
const MOST_COLOURED_COLUMNS = 1000;

/** @param {string} text */
function coloured(text) {
  const line = h("div");
  let end = 0;
  for (const match of text.length > MOST_COLOURED_COLUMNS ? [] : text.matchAll(TOKENS)) {
    const kind = match[0].startsWith('"::step::') ? "marker" : CLASSES[match.slice(1).findIndex(Boolean)];
    line.append(text.slice(end, match.index), h("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  line.append(text.slice(end));
  return line;
}

/**
 * A plain text area over a coloured, numbered copy of its text, so that undo, Tab and screen readers work as ever.
 * @param {string} label
 * @param {string} script
 * @param {import("../lib/dom.js").Attributes} attributes
 */
export function scriptEditor(label, script, attributes = {}) {
  const control = textarea(script, { "aria-label": label, ...attributes });
  const copy = h("div", { class: "editor-copy", "aria-hidden": "true" });
  /** @type {string[]} */
  let shown = [];

  /** Redraws only the lines between those that stayed the same at either end. */
  function draw() {
    const lines = control.value.split("\n");
    const shared = Math.min(lines.length, shown.length);
    let [head, tail] = [0, 0];
    while (head < shared && lines[head] === shown[head]) head++;
    while (head + tail < shared && lines.at(-1 - tail) === shown.at(-1 - tail)) tail++;
    const changed = new Range();
    changed.setStart(copy, head);
    changed.setEnd(copy, shown.length - tail);
    changed.deleteContents();
    const fresh = new DocumentFragment();
    for (const line of lines.slice(head, lines.length - tail)) fresh.append(coloured(line));
    changed.insertNode(fresh);
    shown = lines;
  }

  control.addEventListener("input", draw);
  draw();
  return {
    element: h("div", { class: "editor" }, h("div", {}, copy, control)),
    value: () => control.value,
    /** @param {string} text */
    set(text) {
      control.value = text;
      draw();
    },
  };
}
