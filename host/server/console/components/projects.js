import { links } from "../lib/links.js";
import { isProject } from "../lib/scopes.js";
import { may, me, reaches } from "../lib/session.js";
import { empty } from "./blocks.js";
import { linkButton } from "./buttons.js";

export const CREDENTIAL_HELP = "The server clones, scans and pushes with it. It never enters a sandbox.";

export const newProjectButton = () =>
  may("admin") &&
  !isProject(me.scope ?? "") &&
  linkButton("New project", "#/new-project", { look: "primary", icon: "plus" });

export const noProjects = () =>
  empty("folder", "No projects yet", "Add a repository, and Prestage works out how to run it.", newProjectButton());

/** @param {string} scope */
export const settingsButton = (scope) =>
  reaches(scope) &&
  linkButton("Settings", links.settings(scope), { look: "quiet", icon: "sliders", name: `Settings of ${scope}` });

/** @param {string} scope @returns {[string, string][]} */
export const projectTrail = (scope) => [
  ["Projects", "#/projects"],
  [scope, links.project(scope)],
];
