import { links } from "../lib/links.js";
import { chain, isProject, levelOf, nameOf } from "../lib/scopes.js";
import { reaches } from "../lib/session.js";
import { badge, page, tabs } from "./blocks.js";
import { linkButton } from "./buttons.js";

/** @param {string} scope @returns {[string, string][]} */
export const settingsTrail = (scope) => [
  ["Projects", "#/projects"],
  ...chain(scope)
    .filter(reaches)
    .reverse()
    .map((level) => /** @type {[string, string]} */ ([nameOf(level), links.settings(level)])),
];

/**
 * What the settings of an organization, a workspace and a project share.
 * @param {string} scope
 * @param {"Sandbox profiles" | "Secrets" | "Repository"} tab
 * @param {import("../lib/dom.js").Child[]} content
 */
export function settingsPage(scope, tab, ...content) {
  const actions = isProject(scope) && linkButton("Open the project", links.project(scope));
  /** @type {[string, string][]} */
  const pages = [
    ["Sandbox profiles", links.settings(scope)],
    ["Secrets", links.settings(scope, "secrets")],
  ];
  if (isProject(scope)) pages.push(["Repository", links.settings(scope, "repository")]);
  return page(
    { title: `Settings of ${nameOf(scope)}`, trail: settingsTrail(scope), badge: badge(levelOf(scope)), actions },
    tabs("Settings", pages, tab),
    ...content,
  );
}
