import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";

import { HOSTILE, api, flow } from "./harness.mjs";
import { remote } from "./remote.mjs";

const KEY = "sk_test_quince7731\nfig0042-second-line";
const SHOP = "scopes/acme:web:shop";

const FILES = {
  "package.json": JSON.stringify({ scripts: { start: "node server.js", test: "node --test" } }),
  ".env.example": "STRIPE_SECRET_KEY=\nGREETING=hello\n",
  "compose.yaml": `services:\n  db:\n    image: "postgres:16"\n    ports: ["5432:5432"]\n`,
};

await flow(async (ui, page) => {
  ui.secrets = KEY.split("\n");
  const url = await remote("shop", FILES);
  await api("PUT", SHOP, { repositories: [url] });
  await ui.signIn();
  await ui.open("projects/acme:web:shop/environment", "shop");
  await ui.sees("Set up the sandbox");
  assert.equal(await page.locator("main .card").count(), 1);
  await ui.inspect("unconfigured");

  await api("POST", `${SHOP}/profiles`, { name: "base", settings: { script: "touch ~/made", snapshot: true } });
  const { id } = await api("POST", "launches", { scope: "acme/web/shop", repository: { url } });
  const inSandbox = async (name) =>
    (await api("POST", `launches/${id}/calls`, { command: `printf %s "$${name}"` })).stdout;
  const bound = { name: "MAPS_KEY", value: "plum-7731-quince-19", hosts: ["maps.example.com"] };
  await api("PATCH", "scopes/acme/variables", { variables: [bound] });
  await page.reload();
  await ui.sees("Launches run base of acme/web/shop");
  await ui.sees("Needs a value", ui.row("STRIPE_SECRET_KEY"));
  for (const text of ["npm start", "postgres:16"]) await ui.sees(text, ui.card("Commands and services"));
  assert.equal(await page.getByRole("textbox").count(), 0);

  await ui.tabTo(ui.control("Edit GREETING"));
  await page.keyboard.press("Enter");
  await page.keyboard.insertText(HOSTILE);
  await page.keyboard.press("Enter");

  await ui.row(".env.example:2").getByText("Set", { exact: true }).waitFor();
  await ui.sees(HOSTILE, ui.row(".env.example:2"));
  assert.equal(await inSandbox("GREETING"), HOSTILE);
  await ui.press("Edit STRIPE_SECRET_KEY");
  await ui.fill({ "Value of STRIPE_SECRET_KEY": KEY });
  await ui.inspect("environment");
  await ui.press("Save");
  await ui.row("STRIPE_SECRET_KEY").getByText("Set", { exact: true }).waitFor();
  assert.equal(await inSandbox("{#STRIPE_SECRET_KEY}"), String(KEY.length));
  await ui.press("Edit STRIPE_SECRET_KEY");
  assert.equal(await ui.field("Value of STRIPE_SECRET_KEY").inputValue(), "");
  await page.keyboard.press("Escape");

  // A value that overrides an inherited one stays out of the sandbox, as its row said.
  await ui.press("Edit MAPS_KEY");
  await ui.fill({ "Value of MAPS_KEY": "lime-5521-pear-0042" });
  await ui.press("Save");
  await ui.row("MAPS_KEY").getByText("from acme").waitFor({ state: "detached" });
  assert.match(await inSandbox("MAPS_KEY"), /^prestage-placeholder/);

  await ui.press("Import");
  await ui.fill({ "Contents of a .env file": "# Ours\r\nREGION=eu\r\n" });
  await ui.answer("Import");
  assert.equal(await inSandbox("REGION"), "eu");
  await ui.press("Edit REGION");
  await ui.press("Remove REGION");
  await ui.answer("Remove");
  assert.equal(await inSandbox("REGION"), "");

  await ui.press("Agent");
  await page.getByRole("radio", { name: "Claude Code" }).check();
  await ui.fill({ Arguments: `-p "it's \\"done\\"" '' a\\ b` });
  await ui.press("Save");
  await ui.sees("ANTHROPIC_API_KEY", ui.card("Settings of Claude Code"));
  await ui.inspect("agent");
  const words = ["claude", "-p", `it's "done"`, "", "a b"];
  assert.deepEqual((await api("GET", `${SHOP}/agent`)).agent, words);
  await Promise.all([page.waitForResponse((it) => it.request().method() === "PUT"), ui.press("Save")]);
  assert.deepEqual((await api("GET", `${SHOP}/agent`)).agent, words);

  await ui.press("Automations");
  await ui.sees("No automations");
  await ui.press("New automation");
  await ui.fill({ Name: "nightly", "Agent's command": `echo '${HOSTILE}'`, Schedule: "0 3 29 2 *" });
  await ui.inspect("new-automation");
  await ui.answer("Add");
  for (const text of [HOSTILE, "0 3 29 2 *"]) await ui.sees(text, ui.row("nightly"));
  await ui.inspect("automations");
  await ui.press("Runs of nightly");
  await ui.sees("It has not run yet");
  await ui.answer("Done");
  await ui.press("Remove nightly");
  await ui.answer("Remove");
  await ui.sees("No automations");

  await ui.press("Plugins");
  await ui.press("Add a plugin");
  await ui
    .field("Component")
    .setInputFiles(fileURLToPath(new URL("../../../plugins/dist/strict-leaks.wasm", import.meta.url)));
  await ui.fill({ Settings: "also-skip-paths = /fixtures/" });
  await ui.answer("Add");
  await ui.sees("Leak policy", ui.row("strict-leaks"));
  assert.equal((await api("GET", "plugins")).items.find((it) => it.scope).settings["also-skip-paths"], "/fixtures/");
  await ui.inspect("plugins");
  await ui.press("Remove strict-leaks");
  await ui.answer("Remove");
  await ui.row("strict-leaks").waitFor({ state: "detached" });

  await ui.press("Snapshots");
  await ui.sees("base, revision 1");
  await ui.inspect("snapshots");
  await page.getByRole("button", { name: "Remove snapshot" }).click();
  await ui.answer("Remove");
  await ui.sees("No snapshots");
});
