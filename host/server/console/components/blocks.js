import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Icon } from "./icons.js" */
/** @typedef {"good" | "info" | "warning" | "bad" | "busy"} Tone */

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

/** A card with no head. @param {Child[]} content */
export const panel = (...content) => h("div", { class: "card" }, ...content);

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
export const listing = (items, otherwise) => panel(items.length ? rows(items) : otherwise);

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

/** @param {string} label @param {[string, string][]} pages @param {string} current */
export const tabs = (label, pages, current) =>
  h(
    "nav",
    { class: "tabs", "aria-label": label },
    pages.map(([text, href]) => h("a", { href, "aria-current": text === current && "page" }, text)),
  );
