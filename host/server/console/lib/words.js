import { Problem } from "./api.js";

const PART = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^\s'"\\]+)|(\s+)|(.)/gs;

/**
 * Splits a command as a shell would, and expands nothing.
 * @param {string} command
 */
export function splitWords(command) {
  /** @type {(string | null)[]} */
  const words = [null];
  for (const [, single, double, escaped, plain, space, stray] of command.matchAll(PART)) {
    if (stray) throw new Problem({ detail: "a quote in the command is not closed" });
    if (space) words.push(null);
    else words.push((words.pop() ?? "") + (single ?? escaped ?? plain ?? double.replace(/\\([$`"\\])/g, "$1")));
  }
  return words.filter((word) => word !== null);
}

/** @param {string[]} words */
export const joinWords = (words) =>
  words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
