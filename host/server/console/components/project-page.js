import { links } from "../lib/links.js";
import { nameOf } from "../lib/scopes.js";
import { may } from "../lib/session.js";
import { settingsButton } from "../pages/projects.js";
import { linkButton, page, tabs } from "./blocks.js";

/**
 * What a project's two tabs share.
 * @param {Api.Project} project
 * @param {"Agent" | "Environment"} tab
 * @param {import("../lib/dom.js").Child[]} content
 */
export function projectPage({ scope, repositories }, tab, ...content) {
  const launch = may("launch") && linkButton("Launch", links.launcher(scope), { icon: "play" });
  const head = {
    title: nameOf(scope),
    about: repositories[0] ?? "No repository",
    actions: [settingsButton(scope), launch],
  };
  return page(
    {
      ...head,
      trail: [
        ["Projects", "#/projects"],
        [scope, links.project(scope)],
      ],
    },
    tabs(
      "Project",
      [
        ["Agent", links.project(scope, "agent")],
        ["Environment", links.project(scope)],
      ],
      tab,
    ),
    ...content,
  );
}
