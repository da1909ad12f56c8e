import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Icon } from "./icons.js" */
/** @typedef {"good" | "info" | "warning" | "bad" | "busy"} Tone */
/** @typedef {{look?: "primary" | "quiet" | "danger", icon?: Icon, name?: string}} Look `name` is for screen readers. */

/**
 * @param {{title: string, trail?: [string, string][], badge?: Child, about?: Child, actions?: Child, narrow?: boolean}} head
 * @param {Child[]} content
 */
export function page({ title, trail, badge, about, actions, narrow }, ...content) {
  const crumbs = trail?.map(([text, href]) => h("a", { href }, text));
  return h(
    "div",
    { class: narrow ? "page narrow" : "page" },
    h(
      "header",
      { class: "page-head" },
      h(
        "div",
        {},
        crumbs && h("nav", { class: "trail", "aria-label": "Breadcrumbs" }, crumbs),
        h("div", { class: "cluster" }, h("h1", { tabindex: -1 }, title), badge),
        about && h("p", { class: "muted" }, about),
      ),
      actions && h("div", { class: "cluster" }, actions),
    ),
    ...content,
  );
}

/**
 * @param {{title: string, about?: Child, actions?: Child}} head
 * @param {Child[]} content
 */
export const card = ({ title, about, actions }, ...content) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h(
      "div",
      { class: "card-head" },
      h("div", {}, h("h2", {}, title), about && h("p", { class: "muted" }, about)),
      actions && h("div", { class: "cluster" }, actions),
    ),
    ...content,
  );

/** A card's padded part. @param {Child[]} content */
export const body = (...content) => h("div", { class: "card-body stack" }, ...content);

/** @param {Child[]} content */
export const cluster = (...content) => h("div", { class: "cluster" }, ...content);

/** @param {Child[]} content */
export const muted = (...content) => h("p", { class: "muted" }, ...content);

/** @param {HTMLElement[]} items */
export const rows = (items) => h("ul", { class: "rows" }, items);

/**
 * The rows in a card of their own, or `otherwise` when there are none.
 * @param {HTMLElement[]} items
 * @param {HTMLElement} otherwise
 */
export const listing = (items, otherwise) => h("div", { class: "card" }, items.length ? rows(items) : otherwise);

/** @param {{title: Child, href?: string, badges?: Child, detail?: Child, aside?: Child}} parts */
export const row = ({ title, href, badges, detail, aside }) =>
  h(
    "li",
    { class: "row" },
    h(
      "div",
      { class: "row-main" },
      cluster(h(href ? "a" : "span", { class: "row-title", href }, title), badges),
      detail && h("div", { class: "muted" }, detail),
    ),
    aside && h("div", { class: "cluster row-aside" }, aside),
  );

/** @param {string} text @param {Tone} [tone] */
export const badge = (text, tone) => h("span", { class: `badge ${tone ?? "plain"}` }, text);

/** @param {Icon} picture @param {string} title @param {Child} text @param {Child} [action] */
export const empty = (picture, title, text, action) =>
  h("div", { class: "empty" }, h("span", { class: "emblem" }, icon(picture)), h("h2", {}, title), muted(text), action);

export const loading = (what = "Loading") =>
  h("div", { class: "loading", role: "status" }, h("span", { class: "muted" }, `${what}…`), h("i"), h("i"), h("i"));

/** @param {Tone} tone @param {Child} title @param {Child[]} paragraphs */
export const notice = (tone, title, ...paragraphs) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    icon(tone),
    h(
      "div",
      {},
      h("strong", {}, title),
      paragraphs.map((text) => !!text && h("div", {}, text)),
    ),
  );

/** @param {Error | Api.Failure} error @param {Tone} tone */
export function problem(error, tone = "bad") {
  if (error instanceof Error && !(error instanceof Problem)) console.error(error);
  return notice(tone, sentence(error.message), "hint" in error && error.hint && sentence(error.hint));
}

/**
 * Stands in for content that takes a while.
 * @param {string} what
 * @param {Promise<Child>} content
 */
export function later(what, content) {
  const slot = h("div", { class: "stack" }, loading(what));
  content.catch(problem).then((children) => fill(slot, children));
  return slot;
}

/**
 * Runs `work` with the control marked as busy. The control is not disabled, which would cost it the focus.
 * @param {HTMLElement} control
 * @param {() => unknown} work
 * @param {(error: Error) => void} report
 */
export async function busy(control, work, report) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    report(/** @type {Error} */ (error));
  } finally {
    control.ariaDisabled = null;
  }
}

/** @param {string} text @param {Look} look */
export const dressed = (text, { look, icon: picture, name }) => ({
  attributes: { class: `button ${look ?? ""}`, "aria-label": name, title: !text && name },
  content: [picture && icon(picture), text],
});

/** @param {string} text @param {() => unknown} act @param {Look} look */
export function button(text, act, look = {}) {
  const { attributes, content } = dressed(text, look);
  const element = h("button", { ...attributes, type: "button" }, content);
  element.addEventListener("click", () => busy(element, act, (error) => toast(problem(error), { stays: true })));
  return element;
}

/** @param {string} text @param {string} href @param {Look} look */
export function linkButton(text, href, look = {}) {
  const { attributes, content } = dressed(text, look);
  return h("a", { ...attributes, href }, content);
}

/** @param {string} label @param {[string, string][]} pages @param {string} current */
export const tabs = (label, pages, current) =>
  h(
    "nav",
    { class: "tabs", "aria-label": label },
    pages.map(([text, href]) => h("a", { href, "aria-current": text === current && "page" }, text)),
  );

/** Text to take elsewhere. @param {string} text @param {string} what */
export function copyable(text, what) {
  const copy = () => navigator.clipboard.writeText(text).then(() => done("Copied"));
  const control = isSecureContext && button("", copy, { look: "quiet", icon: "copy", name: `Copy ${what}` });
  return h("div", { class: "copyable" }, h("code", {}, text), control);
}

/** Says that a change was made, with what the server had to add. @param {string} text @param {string[]} warnings */
export function done(text, warnings = []) {
  toast(notice("good", text));
  for (const warning of warnings) toast(notice("warning", sentence(warning)), { stays: true });
}
