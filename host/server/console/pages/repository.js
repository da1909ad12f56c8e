import { button, card, done, empty, row, rows } from "../components/blocks.js";
import { confirm, dialog } from "../components/dialog.js";
import { field, input } from "../components/forms.js";
import { settingsPage } from "../components/settings-page.js";
import { get, path, put, remove } from "../lib/api.js";
import { refresh } from "../lib/router.js";
import { may } from "../lib/session.js";

/** @param {string} scope */
function askForRepository(scope) {
  const url = input({ required: true, placeholder: "https://git.example.com/acme/shop.git" });
  const submit = async () =>
    done("Added the repository", (await put(path`scopes/${scope}`, { repositories: [url.value.trim()] })).warnings);
  dialog({ title: "Add a repository", action: "Add", submit, after: refresh }, field("Repository URL", url));
}

/** @type {import("../lib/router.js").Page} */
export async function repositoryPage({ params: { scope } }) {
  /** @type {Api.Project } */
  const { repositories } = await get(path`scopes/${scope}`);
  const canEdit = may("admin", scope);

  /** @param {string} url */
  function repositoryRow(url) {
    const unbind = () => remove(path`scopes/${scope}`, { repositories: url });
    const ask = () =>
      confirm("Remove this repository?", "The project keeps its profiles and secrets.", "Remove", unbind, refresh);
    return row({
      title: url,
      aside: canEdit && [button("Remove", ask, { look: "quiet", name: `Remove ${url}` })],
    });
  }

  const actions = canEdit && button("Add a repository", () => askForRepository(scope), { icon: "plus" });
  return settingsPage(
    scope,
    "Repository",
    card(
      { title: "Repositories", about: "The console and automations launch the first.", actions },
      repositories.length
        ? rows(repositories.map(repositoryRow))
        : empty("folder", "No repository", "Its sandboxes start with an empty home folder."),
    ),
  );
}
