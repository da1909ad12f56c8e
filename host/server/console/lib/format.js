import { h } from "./dom.js";

/** @param {number} millis */
export function duration(millis) {
  if (millis < 1000) return `${Math.max(0, Math.round(millis))} ms`;
  if (millis < 60_000) return `${(millis / 1000).toFixed(1)} s`;
  return `${Math.floor(millis / 60_000)} min ${Math.floor(millis / 1000) % 60} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = /** @type {const} */ ([
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
]);

/**
 * A moment as a distance from now, with the exact time on hover.
 * @param {string} timestamp
 */
export function when(timestamp) {
  const distance = Date.parse(timestamp) - Date.now();
  const [unit, millis] = UNITS.find(([, millis]) => Math.abs(distance) >= millis) ?? [];
  const words = unit && millis ? RELATIVE.format(Math.round(distance / millis), unit) : "just now";
  return h("time", { datetime: timestamp, title: new Date(timestamp).toLocaleString() }, words);
}

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/**
 * A message of the server as a sentence, with what it puts in backticks as code.
 * @param {string} text
 */
export function sentence(text) {
  const capital = text.replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1));
  return prose(/[.!?]$/.test(text) ? capital : `${capital}.`);
}

/** @param {string} text */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

/**
 * Facts in a line, set apart by dots.
 * @param {import("./dom.js").Child[]} parts
 */
export const facts = (...parts) =>
  h(
    "span",
    { class: "facts" },
    parts.map((part) => !!part && h("span", {}, part)),
  );

/** @param {string} text */
export const linesOf = (text) => text.split("\n").flatMap((line) => line.trim() || []);
