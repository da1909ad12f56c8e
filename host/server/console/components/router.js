import { fill } from "../lib/dom.js";
import { empty, page } from "./blocks.js";
import { button } from "./buttons.js";
import { confirm } from "./dialog.js";
import { loading, problem } from "./notices.js";

/** @typedef {{params: Record<string, string>, signal: AbortSignal}} Visit The signal fires when the page is left. */
/** @typedef {(visit: Visit) => Promise<HTMLElement>} Page */

const PLACEHOLDER_AFTER_MILLIS = 200;

/** @type {Record<string, Page>} */
let routes;
/** @type {HTMLElement} */
let outlet;
/** @type {AbortSignal} */
let session;
let visit = new AbortController();
let hasEdits = () => false;

/** @param {string} hash */
function find(hash) {
  for (const [pattern, open] of Object.entries(routes)) {
    const found = new RegExp(`^#?/?${pattern.replace(/:(\w+)/g, "(?<$1>[\\w.:-]+)")}$`).exec(hash);
    if (found) return { open, params: { ...found.groups } };
  }
  const open = async () => page({ title: "Not found" }, empty("search", "There is no such page", "Check the address."));
  return { open, params: {} };
}

/** @param {boolean} isArrival False when the page is only drawn anew. */
async function show(isArrival) {
  visit.abort();
  visit = new AbortController();
  hasEdits = () => false;
  const signal = AbortSignal.any([session, visit.signal]);
  if (isArrival) dispatchEvent(new Event("arrived"));
  const { open, params } = find(location.hash);
  params.scope &&= params.scope.replaceAll(":", "/").toLowerCase();
  const timer = setTimeout(() => isArrival && !signal.aborted && fill(outlet, loading()), PLACEHOLDER_AFTER_MILLIS);
  const content = await open({ params, signal }).catch((error) =>
    page({ title: "This page could not be opened", actions: button("Try again", refresh) }, problem(error)),
  );
  clearTimeout(timer);
  if (signal.aborted) return;
  const focused = isArrival ? null : document.activeElement?.getAttribute("aria-label");
  fill(outlet, content);
  const heading = content.querySelector("h1");
  document.title = `${heading?.textContent} · Prestage`;
  if (isArrival) scrollTo(0, 0);
  const again = focused ? content.querySelector(`[aria-label="${CSS.escape(focused)}"]`) : null;
  /** @type {HTMLElement | null} */ (again ?? heading)?.focus({ preventScroll: true });
}

/** Loads the present page again, unless that would lose edits. */
export const refresh = async () => hasEdits() || show(false);

/** @param {string} hash @param {{replace?: boolean}} options */
export function go(hash, { replace } = {}) {
  hasEdits = () => false;
  if (hash === location.hash) refresh();
  else if (replace) location.replace(hash);
  else location.assign(hash);
}

/**
 * Asks before the present page is left with edits.
 * @param {() => boolean} isEdited
 */
export function guardEdits(isEdited) {
  hasEdits = isEdited;
}

/**
 * Shows the page that the address names, until `signal` fires.
 * @param {Record<string, Page>} pages By pattern, in which `:name` stands for one segment.
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
export function route(pages, main, signal) {
  [routes, outlet, session] = [pages, main, signal];
  /** @param {HashChangeEvent} event */
  const arrive = ({ oldURL, newURL }) => {
    document.querySelector("dialog")?.close();
    if (!hasEdits()) return show(true);
    history.replaceState(null, "", oldURL);
    confirm("Leave without saving?", "Your edits on this page will be lost.", "Leave", () => go(new URL(newURL).hash));
  };
  addEventListener("hashchange", arrive, { signal });
  addEventListener("beforeunload", (event) => hasEdits() && event.preventDefault(), { signal });
  return show(true);
}
