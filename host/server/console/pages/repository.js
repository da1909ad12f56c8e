import { badge, card, empty, row, rows } from "../components/blocks.js";
import { button } from "../components/buttons.js";
import { confirm, dialog } from "../components/dialog.js";
import { field, input, valueInput, valueOf } from "../components/forms.js";
import { CREDENTIAL_HELP } from "../components/projects.js";
import { refresh } from "../components/router.js";
import { settingsPage } from "../components/settings-page.js";
import { done } from "../components/toast.js";
import { get, path, put, remove } from "../lib/api.js";
import { may } from "../lib/session.js";

/** @param {string} scope @param {string} repository */
function askForCredential(scope, repository) {
  const [username, token] = [input({ placeholder: "x-access-token" }), valueInput({ hidden: true, required: true })];
  const submit = async () => {
    const credential = { username: username.value || null, password: valueOf(token) };
    await put(path`scopes/${scope}/git-credential`, { repository, credential });
    done("Stored the credential");
  };
  dialog(
    { title: "Git credential", action: "Store", submit, after: refresh },
    field("Access token", token, CREDENTIAL_HELP),
    field("User", username, "Most hosts take the default beside a token."),
  );
}

/** @param {string} scope */
function askForRepository(scope) {
  const url = input({ required: true, placeholder: "https://git.example.com/acme/shop.git" });
  const submit = async () =>
    done("Added the repository", (await put(path`scopes/${scope}`, { repositories: [url.value.trim()] })).warnings);
  dialog({ title: "Add a repository", action: "Add", submit, after: refresh }, field("Repository URL", url));
}

/** @type {import("../components/router.js").Page} */
export async function repositoryPage({ params: { scope } }) {
  /** @type {Api.Project & {git_credentials: string[]}} */
  const { repositories, git_credentials } = await get(path`scopes/${scope}`);
  const canEdit = may("admin", scope);

  /** @param {string} url */
  function repositoryRow(url) {
    const unbind = () => remove(path`scopes/${scope}`, { repositories: url });
    const ask = () =>
      confirm("Remove this repository?", "The project keeps its profiles and secrets.", "Remove", unbind, refresh);
    return row({
      title: url,
      badges: git_credentials.includes(url) && badge("Has a credential", "good"),
      aside: canEdit && [
        button("Set credential", () => askForCredential(scope, url), {
          look: "quiet",
          name: `Set credential of ${url}`,
        }),
        button("Remove", ask, { look: "quiet", name: `Remove ${url}` }),
      ],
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
