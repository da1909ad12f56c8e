import { fill, h, oncePerFrame } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { card } from "./blocks.js";
import { button } from "./buttons.js";
import { input } from "./forms.js";

/** As in code.css. */
const LINE_PIXELS = 20;
const SPARE_LINES = 20;
/** Browsers cut off an element that is taller than about 17 million pixels. */
const MOST_LINES = 500_000;
const MOST_COLUMNS = 4000;

// eslint-disable-next-line no-control-regex
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b\x0c\x0e-\x1f]/g;

/** What a terminal would leave of a line. @param {string} line */
const plain = (line) => line.replace(ESCAPES, "").split("\r").findLast(Boolean) ?? "";

/** Script output. Only the lines in view are elements, so it has a filter in place of the browser's search. */
export function logView() {
  /** @type {string[]} */
  let lines = [];
  /** The indices of the lines that pass the filter. @type {number[]} */
  let matches = [];
  let [partial, wanted, dropped, isFollowing, drawn] = ["", "", 0, true, ""];
  let [lastTotal, lastTop] = [0, 0];

  const [inView, tally] = [h("div", { class: "log-lines" }), h("span", { class: "muted" })];
  const sheet = h("div", {}, inView);
  const view = h("div", { class: "log", tabindex: 0, role: "group", "aria-label": "Lines of output" }, sheet);
  const filter = input({ type: "search", placeholder: "Filter", "aria-label": "Filter the output" });

  /** @param {number} index */
  function line(index) {
    const text = lines[index] ?? partial;
    const shown = text.length > MOST_COLUMNS ? `${text.slice(0, MOST_COLUMNS)}…` : text;
    return h("div", { "data-line": dropped + index + 1, class: text.startsWith("::step::") && "log-step" }, shown);
  }

  const draw = oncePerFrame(() => {
    const all = lines.length + (partial ? 1 : 0);
    const total = wanted ? matches.length : all;

    view.dataset.empty = total ? "" : wanted ? "No line matches." : "No output.";
    sheet.style.height = `${total * LINE_PIXELS}px`;
    if (isFollowing && total !== lastTotal) view.scrollTop = view.scrollHeight;
    lastTotal = total;
    const first = Math.max(0, Math.floor(view.scrollTop / LINE_PIXELS) - SPARE_LINES);
    const length = Math.min(total - first, Math.ceil(view.clientHeight / LINE_PIXELS) + 2 * SPARE_LINES);
    fill(tally, wanted && `${total.toLocaleString("en")} of `, count(all + dropped, "line"));
    // Drawing the same lines again would undo a selection.
    const state = JSON.stringify([first, length, wanted, dropped, first + length > lines.length - 1 && [all, partial]]);
    if (state === drawn) return;
    drawn = state;
    inView.style.transform = `translateY(${first * LINE_PIXELS}px)`;
    fill(
      inView,
      Array.from({ length }, (_, offset) => line(wanted ? matches[first + offset] : first + offset)),
    );
  });

  /** @param {number} from */
  function match(from) {
    if (from === 0) matches = [];
    for (let index = from; wanted && index < lines.length; index++) {
      if (lines[index].toLowerCase().includes(wanted)) matches.push(index);
    }
    draw();
  }

  function download() {
    const href = URL.createObjectURL(new Blob([[...lines, partial].join("\n")]));
    h("a", { href, download: "output.log" }).click();
    URL.revokeObjectURL(href);
  }

  view.onscroll = () => {
    const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 2;
    // Only a move upward stops the following: new lines may have come since the last move down.
    isFollowing = isAtEnd || (isFollowing && view.scrollTop >= lastTop);
    lastTop = view.scrollTop;
    draw();
  };
  filter.oninput = () => {
    wanted = filter.value.toLowerCase();
    match(0);
  };
  new ResizeObserver(draw).observe(view);

  const save = button("", download, { look: "quiet", icon: "download", name: "Download the output" });
  return {
    element: card({ title: "Output", actions: [tally, filter, save] }, view),
    latest: () => partial || (lines.findLast((text) => text && !text.startsWith("::")) ?? ""),
    /** @param {{lines: string, partial: string}} output */
    add(output) {
      let from = lines.length;
      for (const text of output.lines.split("\n").slice(0, -1)) lines.push(plain(text));
      partial = plain(output.partial);
      if (lines.length > MOST_LINES) {
        const kept = lines.slice(-0.9 * MOST_LINES);
        [dropped, lines, from] = [dropped + lines.length - kept.length, kept, 0];
      }
      match(from);
    },
  };
}
