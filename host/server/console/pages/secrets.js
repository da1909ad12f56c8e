import { badge, card, empty, row, rows } from "../components/blocks.js";
import { button } from "../components/buttons.js";
import { dialog } from "../components/dialog.js";
import { field, input, valueInput, valueOf } from "../components/forms.js";
import { removeButton } from "../components/removal.js";
import { refresh } from "../components/router.js";
import { settingsPage } from "../components/settings-page.js";
import { done } from "../components/toast.js";
import { list, path, put, remove } from "../lib/api.js";
import { code, facts, when } from "../lib/format.js";
import { inEffect, isProject } from "../lib/scopes.js";
import { may } from "../lib/session.js";
import { describeHosts, storeSecret } from "../lib/values.js";

/** @param {string} scope @param {Api.Secret} [secret] */
function askForValue(scope, secret) {
  const name = input({ class: "mono", required: true, value: secret?.name, placeholder: "NPM_TOKEN" });
  const value = valueInput({ hidden: true, required: true });
  const submit = async () =>
    done(`Stored ${name.value}`, (await storeSecret(scope, name.value.trim(), valueOf(value))).warnings);
  dialog(
    { title: secret ? `Replace ${secret.name}` : "New secret", action: "Store", submit, after: refresh },
    !secret && field("Name", name),
    field("Value", value, "It is stored encrypted, and can never be read back."),
  );
}

/** @param {Api.Secret} secret */
function shareButton({ scope, name, shared }) {
  const verb = shared ? "Stop sharing" : "Share";
  const act = async () => {
    await (shared
      ? remove(path`scopes/${scope}/secrets/${name}/share`)
      : put(path`scopes/${scope}/secrets/${name}/share`, {}));
    done(`The profiles of the scopes inside ${scope} ${shared ? "may no longer" : "may now"} use ${name}`);
    await refresh();
  };
  return button(verb, act, { look: "quiet", name: `${verb} ${name}` });
}

/** @type {import("../components/router.js").Page} */
export async function secretsPage({ params: { scope } }) {
  /** @type {Api.Secret[]} */
  const secrets = [...inEffect(scope, await list("secrets", { scope })).values()];
  const canEdit = may("admin", scope);

  /** @param {Api.Secret} secret */
  const secretRow = (secret) =>
    row({
      title: code(secret.name),
      badges: [secret.from_command && badge("From a host command"), secret.shared && badge("Shared", "info")],
      detail: facts(secret.scope !== scope && secret.scope, describeHosts(secret), ["set ", when(secret.updated)]),
      aside: canEdit &&
        secret.scope === scope && [
          !isProject(scope) && shareButton(secret),
          button("Replace", () => askForValue(scope, secret), { look: "quiet", name: `Replace ${secret.name}` }),
          removeButton(
            secret.name,
            "Profiles that use it will no longer find it here.",
            () => path`scopes/${scope}/secrets/${secret.name}`,
          ),
        ],
    });

  const [own, above] = [true, false].map((isOwn) =>
    secrets.filter((it) => (it.scope === scope) === isOwn).map(secretRow),
  );
  const add = canEdit && button("New secret", () => askForValue(scope), { look: "primary", icon: "plus" });
  return settingsPage(
    scope,
    "Secrets",
    card(
      {
        title: "Secrets",
        about: "Only the scripts of a profile that names a secret get it. The agent never does.",
        actions: add,
      },
      own.length
        ? rows(own)
        : empty("lock", "No secret at this level", "Store a registry token here, then name it in a profile."),
    ),
    above.length > 0 && card({ title: "From wider levels" }, rows(above)),
  );
}
