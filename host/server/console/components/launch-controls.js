import { path, post, remove } from "../lib/api.js";
import { links } from "../lib/links.js";
import { repositoryOf } from "../lib/scopes.js";
import { muted } from "./blocks.js";
import { button } from "./buttons.js";
import { dialog } from "./dialog.js";
import { checkbox, labelled } from "./forms.js";
import { go } from "./router.js";

const LAST_PROJECT = "prestage.project";

export const lastProject = () => localStorage.getItem(LAST_PROJECT);

/**
 * Starts a launch and opens its page.
 * @param {Api.Project} project
 * @param {{choice?: Api.Choice, reference?: string | null}} settings
 */
export async function launch(project, settings = {}) {
  const request = {
    scope: project.scope,
    repository: repositoryOf(project),
    agent: "project",
    wait: false,
    ...settings,
  };
  const { id } = await post("launches", request);
  localStorage.setItem(LAST_PROJECT, project.scope);
  go(links.launch(id));
}

/** @param {Api.Launch} launch @param {() => unknown} reload */
export function controls({ id, status, work }, reload) {
  /** @param {string} verb @param {object} [fields] */
  const order = (verb, fields) => post(path`launches/${id}/${verb}`, fields).finally(reload);
  const restart = () => {
    const force = checkbox();
    // The page behind shows the new setup as it runs.
    const after = () => order("restart", { force: force.checked });
    dialog(
      { title: "Restart in a fresh sandbox?", action: "Restart", submit() {}, after },
      muted(
        "Setup runs again. The agent's commits, edits and new files carry over. Running processes, ignored files and " +
          "anything outside the repository do not.",
      ),
      labelled(force, "Go on even if some work cannot be carried over"),
    );
  };
  const discard = () => {
    const force = checkbox();
    const submit = () => remove(path`launches/${id}`, { force: force.checked });
    dialog(
      { title: "Remove this sandbox?", action: "Remove", submit, after: reload, isDangerous: true },
      muted("Its files are deleted. Its timeline and output stay."),
      !["none", "pulled"].includes(work) && labelled(force, "Also delete work that has not been pulled or pushed"),
    );
  };
  const isKept = status === "ready" || status === "stopped";
  return [
    status === "stopped" && button("Start", () => order("start"), { look: "primary", icon: "play" }),
    isKept && button("Restart", restart, { icon: "restart" }),
    (status === "ready" || status === "starting") && button("Stop", () => order("stop"), { icon: "stop" }),
    isKept && button("Remove", discard, { look: "quiet" }),
  ];
}
