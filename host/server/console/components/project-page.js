import { links } from "../lib/links.js";
import { nameOf } from "../lib/scopes.js";
import { may } from "../lib/session.js";
import { page, tabs } from "./blocks.js";
import { linkButton } from "./buttons.js";
import { projectTrail, settingsButton } from "./projects.js";

/**
 * What a project's two tabs share.
 * @param {Api.Project} project
 * @param {"Agent" | "Environment"} tab
 * @param {import("../lib/dom.js").Child[]} content
 */
export function projectPage({ scope, repositories }, tab, ...content) {
  const launch = may("launch") && linkButton("Launch", links.launcher(scope), { icon: "play" });
  return page(
    {
      title: nameOf(scope),
      about: repositories[0] ?? "No repository",
      actions: [settingsButton(scope), launch],
      trail: projectTrail(scope),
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
