import { remove } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { may, me } from "../lib/session.js";
import { button } from "./buttons.js";
import { icon } from "./icons.js";

const THEME = "prestage.theme";
const THEMES = ["system", "light", "dark"];

/** @type {{text: string, href: string, picture: import("./icons.js").Icon, covers?: RegExp, role?: Api.Role}[]} */
const SECTIONS = [
  { text: "Launcher", href: "#/", picture: "play", covers: /^(#\/?)?$|^#\/launch\// },
  { text: "Launches", href: "#/launches", picture: "box" },
  { text: "Projects", href: "#/projects", picture: "folder", covers: /^#\/(projects|new-project|settings|setups)/ },
  { text: "Automations", href: "#/automations", picture: "bolt" },
  { text: "Snapshots", href: "#/snapshots", picture: "layers" },
  { text: "Plugins", href: "#/plugins", picture: "plug" },
  { text: "Tokens", href: "#/tokens", picture: "key", role: "admin" },
  { text: "Audit log", href: "#/audit", picture: "list", role: "admin" },
];

export const applyTheme = () => (document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? THEMES[0]);

export const logo = () => h("img", { src: "/console/logo.svg", alt: "", width: 26, height: 26 });

function themeButton() {
  const label = () => [icon("contrast"), `Theme: ${applyTheme()}`];
  const onclick = () => {
    localStorage.setItem(THEME, THEMES[(THEMES.indexOf(applyTheme()) + 1) % THEMES.length]);
    fill(element, label());
  };
  const element = h("button", { class: "button quiet", onclick }, label());
  return element;
}

/**
 * What surrounds every page.
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
export function frame(main, signal) {
  const sections = SECTIONS.filter(({ role }) => may(role ?? "view"));
  const anchors = sections.map(({ text, href, picture }) => h("a", { href }, icon(picture), text));
  const menu = h("button", { class: "button quiet menu", "aria-label": "Menu" }, icon("menu"));
  menu.onclick = () => (menu.ariaExpanded = String(menu.ariaExpanded === "false"));
  const mark = () => {
    menu.ariaExpanded = "false";
    sections.forEach(({ href, covers }, index) => {
      anchors[index].ariaCurrent = (covers?.test(location.hash) ?? location.hash.startsWith(href)) ? "page" : null;
    });
  };
  // Not at `hashchange`: a page with edits may keep the address that it had.
  addEventListener("arrived", mark, { signal });
  mark();
  const signOut = () => remove("session").then(() => dispatchEvent(new Event("signedout")));
  return h(
    "div",
    { class: "frame" },
    h(
      "header",
      { class: "side" },
      h("button", { class: "button skip", onclick: () => main.querySelector("h1")?.focus() }, "Skip to the page"),
      h("a", { class: "brand", href: "#/" }, logo(), "Prestage"),
      menu,
      h("nav", { "aria-label": "Sections" }, anchors),
      h(
        "div",
        { class: "account" },
        h("p", {}, h("strong", {}, me.name), h("span", { class: "help" }, `${me.role} · ${me.scope ?? "all scopes"}`)),
        themeButton(),
        button("Sign out", signOut, { look: "quiet", icon: "leave" }),
      ),
    ),
    main,
  );
}
