/** @typedef {Node | string | null | undefined | false} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * Builds an element. Strings become text nodes, so nothing that a user or a script wrote is ever parsed.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes A function listens to the event after `on`; false and nothing leave one out.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(2).flatMap((child) => (child ? [child] : [])));
  return parent;
}

/**
 * Like `fill`, but leaves children alone that would not change, so that a live view keeps focus and selection.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const fresh = fill(/** @type {Element} */ (parent.cloneNode()), ...children);
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

let ids = 0;
export const newId = () => `id-${++ids}`;

/**
 * A function that runs `draw` once before the next frame, however often it is called.
 * @param {() => void} draw
 */
export function oncePerFrame(draw) {
  let isAsked = false;
  return () => {
    if (isAsked) return;
    isAsked = true;
    requestAnimationFrame(() => {
      isAsked = false;
      draw();
    });
  };
}

/**
 * Repeats `work` while the page is open and in view.
 * @param {number} millis
 * @param {AbortSignal} signal
 * @param {() => unknown} work
 */
export function every(millis, signal, work) {
  if (signal.aborted) return;
  const timer = setInterval(() => document.hidden || work(), millis);
  signal.addEventListener("abort", () => clearInterval(timer));
}
