import assert from "node:assert/strict";

import { HOSTILE, api, flow } from "./harness.mjs";

const KEY = "first-line-7731\nsecond-line-0042";

await flow(async (ui, page) => {
  ui.secrets = KEY.split("\n");
  await api("PUT", "scopes/acme:web:shop", { repositories: ["https://git.example.com/acme/shop.git"] });
  await api("PUT", "scopes/acme:data:etl", { repositories: ["https://git.example.com/acme/etl.git"] });
  await api("PATCH", "scopes/acme/ceiling", { changes: { agent: { allow: ["npm"] } } });
  await ui.signIn();
  await ui.open("projects", "Projects");
  await ui.inspect("projects");
  await ui.press("Settings of acme");
  await ui.sees("No profile at this level");

  await ui.press("Secrets");
  await ui.press("New secret");
  await ui.fill({ Name: "NPM_TOKEN", Value: `${KEY}\n` });
  await ui.answer("Store");
  await ui.press("Share NPM_TOKEN");
  await ui.sees("Shared", ui.row("NPM_TOKEN"));
  await ui.inspect("secrets");

  await ui.press("Sandbox profiles");
  await ui.press("New profile");
  await ui.fill({ Name: "base", Script: "if then" });
  ui.expectedRefusals = [400, 422];
  await ui.press("Save");
  await ui.sees("syntax", page.getByRole("alert"));
  await ui
    .card("Examples")
    .getByRole("button", { name: /^starter/ })
    .click();
  await ui.answer("Replace");
  await ui.press("Add a secret");
  await ui.fill({ Secret: "NPM_TOKEN", "Bound to hosts": "npm.example.com", "Timeout in seconds": "90" });
  await ui.sees("Stored at acme");
  await page.getByRole("radio", { name: "Stop the launch" }).check();
  await ui.field("Network for the agent").selectOption("allowlist");
  await ui.fill({ "Hosts for the agent": "npm\n*.example.com" });
  await ui.press("Save");
  await ui.heading("base");
  await ui.sees("The agent: only npm.", ui.card("Network"));
  await ui.inspect("profile");
  const base = await api("GET", "scopes/acme/profiles/base");
  assert.match(base.script, /::step::Make a helper/);
  assert.deepEqual([base.on_failure, base.timeout.secs], ["fail", 90]);
  assert.deepEqual(base.secrets, [{ name: "NPM_TOKEN", variable: "NPM_TOKEN", hosts: ["npm.example.com"] }]);
  assert.deepEqual(base.network, {
    setup: { mode: "open" },
    agent: { mode: "allowlist", allow: ["npm", "*.example.com"] },
  });

  const settings = {
    script: `echo '${HOSTILE}'\n`,
    limits: { memory: 1 << 30 },
    snapshot: true,
    watch: ["*.lock"],
    start: "true",
  };
  for (const name of ["node", "python"]) await api("POST", "scopes/acme:web:shop/profiles", { name, settings });
  await ui.open("settings/acme:web:shop/profiles", "Settings of shop");
  await ui.sees("Launches run base of acme");
  await ui.sees("acme/web/shop has several profiles and marks none as its default");
  await ui.press("Make default: node");
  await ui.sees("Launches run node of acme/web/shop");
  await ui.press("Archive node");
  await ui.sees("Launches run python of acme/web/shop");
  await ui.inspect("profiles");
  await ui.press("Restore node", ui.card("Archived"));
  await ui.sees("Launches run node of acme/web/shop");

  const before = await api("GET", "scopes/acme:web:shop/profiles/node");
  await ui.press("node", ui.card("Profiles"));
  await ui.heading("node");
  await ui.tabTo(ui.field("Script"));
  await page.keyboard.press("Control+End");
  await page.keyboard.type("echo more\n");
  assert.deepEqual(await page.locator(".script .editor-copy > div").allTextContents(), [
    `echo '${HOSTILE}'`,
    "echo more",
    "",
  ]);
  const sections = page.getByRole("navigation", { name: "Sections" });
  await ui.press("Launches", sections);
  await ui.sees("Leave without saving?");
  await ui.answer("Cancel");
  assert.equal(await sections.locator("[aria-current]").innerText(), "Projects");
  await ui.field("Script").press("Control+s");
  await ui.sees("revision 2", page.locator(".page-head"));
  const after = await api("GET", "scopes/acme:web:shop/profiles/node");
  assert.deepEqual(after, {
    ...before,
    script: `${before.script}echo more\n`,
    revision: 2,
    latest_revision: 2,
    saved: after.saved,
  });

  // Someone else's edit is not overwritten, and one's own is not lost.
  await api("PATCH", "scopes/acme:web:shop/profiles/node", { changes: { script: "echo theirs" } });
  await ui.fill({ Script: "echo mine" });
  ui.expectedRefusals = [409];
  await ui.press("Save");
  await ui.sees("saved revision 3", page.getByRole("alert"));
  assert.equal(await ui.field("Script").inputValue(), "echo mine");
  await ui.press("Cancel");
  await ui.answer("Leave");

  await ui.press("python", ui.card("Profiles"));
  await ui.heading("python");
  await page.getByRole("checkbox", { name: "Keep a snapshot" }).uncheck();
  await ui.fill({ "Start script": "" });
  await ui.press("Save");
  await ui.sees("revision 2", page.locator(".page-head"));
  const { snapshot, watch, start, limits } = await api("GET", "scopes/acme:web:shop/profiles/python");
  assert.deepEqual([snapshot, watch, start, limits.memory], [false, [], null, 1 << 30]);
});
