import { Problem, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { facts, prose } from "../lib/format.js";
import { links } from "../lib/links.js";
import { describeHosts, hostsOf, storeSecret, storeVariables, storedValues } from "../lib/values.js";
import { body, card, muted, panel } from "./blocks.js";
import { linkButton } from "./buttons.js";
import { checkbox, field, form, input, labelled, pair, radios, valueInput, valueOf } from "./forms.js";
import { go } from "./router.js";

const [LOGIN_USER, LOGIN_PASSWORD] = ["APP_LOGIN_USER", "APP_LOGIN_PASSWORD"];

/** @param {Api.Need} need @param {boolean} isStored */
function needField(need, isStored) {
  const [value, skip] = [valueInput({ hidden: true }), checkbox()];
  const reach = need.store_as === "secret" ? "only install steps get it" : "the app and the agent get it";
  const help = facts(
    prose(need.found),
    describeHosts(need) ?? reach,
    isStored ? "leave it empty to keep the stored value" : need.optional && "optional",
  );
  return {
    need,
    value: () => valueOf(value),
    isWaived: () => !value.value && !isStored && (need.optional || skip.checked),
    element: h(
      "div",
      { class: "need" },
      field(need.name, value, help),
      !need.optional && !isStored && labelled(skip, `Try without ${need.name}`),
    ),
  };
}

/** @param {{name: string, scope: string}} profile */
const consentChoice = ({ name, scope }) =>
  radios(`Launches now run ${name} of ${scope}, which a person wrote`, [
    ["first", "Run it first", "It runs ahead of the new profile on every launch."],
    ["replace", "Replace it for this project", "It stays as it is for other projects."],
  ]);

/**
 * Asks for what a run waits for, stores that, and lets the run go on.
 * @param {Api.SetupRun} run
 * @param {{url: string} | null} repository
 * @param {string} action
 */
export async function setupForm({ scope, needs, existing_profile }, repository, action) {
  const { variables, secrets } = await storedValues(scope);
  const fields = needs.map((need) => needField(need, variables.has(need.name) || secrets.has(need.name)));
  const consent = existing_profile && consentChoice(existing_profile);
  const [user, password] = [
    input({ value: variables.get(LOGIN_USER)?.value }),
    input({ type: "password", autocomplete: "new-password" }),
  ];
  const hasLogin = variables.has(LOGIN_USER) && variables.has(LOGIN_PASSWORD);

  async function submit() {
    if (!hasLogin && !user.value !== !password.value)
      throw new Problem({ detail: "a login needs both its user and its password" });
    const login = [
      { name: LOGIN_USER, value: user.value, sensitive: false },
      { name: LOGIN_PASSWORD, value: password.value, sensitive: true },
    ];
    if (user.value || password.value)
      await storeVariables(
        scope,
        login.filter((it) => it.value),
      );
    const without = fields.filter((it) => it.isWaived()).map((it) => it.need.name);
    const { id } = await post("setups", { scope, repository, without, existing_profile: consent?.value() });
    // A waiting run goes on by itself with the last value that it needs, so those that it can do without come first.
    for (const { need, value } of fields
      .filter((it) => it.value())
      .sort((a, b) => +b.need.optional - +a.need.optional)) {
      if (need.store_as === "secret") await storeSecret(scope, need.name, value(), hostsOf(need));
      else await storeVariables(scope, [{ name: need.name, value: value(), sensitive: true }]);
    }
    await post(path`setups/${id}/run`, { wait: false });
    go(links.setupRun(id));
  }

  return form(
    { submit, action, others: linkButton("Later", links.project(scope)) },
    card(
      { title: "Secrets", about: "Values that only you can give. They are stored encrypted and never shown again." },
      body(fields.length ? fields.map((it) => it.element) : muted("The scan found none that is missing.")),
    ),
    card(
      {
        title: "Login",
        about: "If the app has a sign-in page, give a test account, and the proof shows what is behind it.",
      },
      body(
        pair(field("User", user), field("Password", password, hasLogin && "Leave it empty to keep the stored one.")),
      ),
    ),
    consent && panel(body(consent.element)),
  );
}
