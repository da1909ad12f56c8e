import { h } from "../lib/dom.js";
import { page } from "./blocks.js";
import { projectTrail } from "./projects.js";

const SCREENS = ["Secrets and login", "Run and prove"];

/**
 * What the two screens of setting up share.
 * @param {string} scope
 * @param {0 | 1} screen
 * @param {import("../lib/dom.js").Child[]} content
 */
export const setupPage = (scope, screen, ...content) =>
  page(
    { title: "Set up the sandbox", trail: projectTrail(scope), narrow: true },
    h(
      "ol",
      { class: "stepper" },
      SCREENS.map((text, index) => h("li", { "aria-current": index === screen && "step" }, text)),
    ),
    ...content,
  );
