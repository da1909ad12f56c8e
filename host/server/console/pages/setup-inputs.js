import { cluster } from "../components/blocks.js";
import { button, linkButton } from "../components/buttons.js";
import { later, problem } from "../components/notices.js";
import { go, refresh } from "../components/router.js";
import { setupForm } from "../components/setup-form.js";
import { setupPage } from "../components/setup-page.js";
import { get, path, post } from "../lib/api.js";
import { links } from "../lib/links.js";
import { repositoryOf } from "../lib/scopes.js";

/** @type {import("../components/router.js").Page} */
export async function setupInputsPage({ params: { scope }, signal }) {
  const repository = repositoryOf(await get(path`scopes/${scope}`));

  async function ask() {
    /** @type {Api.SetupRun} */
    const run = await post("setups", { scope, repository, ask_for_optional: true });
    if (run.status === "running" && !signal.aborted) go(links.setupRun(run.id), { replace: true });
    return setupForm(run, repository, "Start the run");
  }

  /** @param {Error} error */
  const wayOut = (error) => [
    problem(error),
    cluster(button("Try again", refresh), linkButton("Open the settings", links.settings(scope, "repository"))),
  ];
  return setupPage(scope, 0, later("Scanning the repository", ask().catch(wayOut)));
}
