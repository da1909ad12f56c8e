import assert from "node:assert/strict";

import { adminToken, api, flow, server } from "./harness.mjs";

await flow(async (ui, page) => {
  ui.expectedRefusals = [401];
  await page.goto(server);
  await ui.fill({ Token: "not-a-token" });
  await page.keyboard.press("Enter");
  await page.getByRole("alert").waitFor();
  await ui.inspect("sign-in");

  await ui.signIn();
  assert.equal(page.url(), `${server}/#/`);
  assert(!(await page.evaluate("document.cookie + JSON.stringify(localStorage)")).includes(adminToken));
  await ui.sees("No projects yet");
  await ui.inspect("no-projects");
  await ui.press("Theme: system");
  await ui.press("Theme: light");
  await page.reload();
  await ui.control("Theme: dark").waitFor();
  assert.equal(await page.evaluate("getComputedStyle(document.documentElement).colorScheme"), "dark");
  await ui.press("Theme: dark");

  await api("POST", "scopes/acme/profiles", { name: "base", settings: { script: "echo from-acme" } });
  await api("PUT", "scopes/acme:web:shop", {});
  await api("PUT", "scopes/acme:web:blog", {});
  await ui.press("Tokens");
  await ui.press("New token");
  await ui.fill({ Name: "reader" });
  await ui.field("Scope").selectOption("acme/web/shop");
  await page.getByRole("radio", { name: "View" }).check();
  await ui.inspect("new-token");
  await ui.answer("Create");
  const reader = await page.getByRole("dialog").locator("code").innerText();
  await ui.answer("Done");
  await ui.sees("acme/web/shop", ui.row("reader"));
  await page.locator("dialog").waitFor({ state: "detached" });
  assert(!(await page.content()).includes(reader));
  await ui.inspect("tokens");
  await ui.press("Audit log");
  await ui.sees("Create token reader");
  await ui.inspect("audit");

  await page.goto(`${server}/#token=${reader}`);
  await ui.sees("Switch to this link's token?");
  await ui.answer("Cancel");
  await ui.sees("admin · all scopes");

  // On a phone the sections are behind the menu.
  await page.setViewportSize({ width: 360, height: 740 });
  await ui.control("Sign out").waitFor({ state: "hidden" });
  await ui.press("Menu");
  await ui.press("Sign out");
  await ui.heading("Sign in");
  assert.equal(await page.evaluate("fetch('/v1/session').then((it) => it.status)"), 401);
  await page.setViewportSize({ width: 1280, height: 860 });

  await ui.signIn(reader);
  await ui.sees("This token can only view");
  await ui.open("projects", "Projects");
  assert.equal(await ui.row("blog").or(ui.control("New project")).or(ui.control("Tokens")).count(), 0);
  await ui.press("Settings of acme/web/shop");
  await ui.press("base", ui.card("Inherited"));
  assert.equal(await ui.field("Script").inputValue(), "echo from-acme");
  assert((await ui.field("Script").isDisabled()) && (await ui.control("Save").count()) === 0);
  ui.expectedRefusals = [401, 403, 404];
  await ui.open("projects/acme:web:blog/agent", "This page could not be opened");
  await ui.inspect("refused");
  await ui.open("nowhere", "Not found");

  const { items } = await api("GET", "tokens");
  await api("DELETE", `tokens/${items.find((it) => it.name === "reader").id}`);
  await ui.open("snapshots", "Sign in");

  await ui.signIn();
  await ui.press("Tokens");
  await ui.row("This session").getByRole("button", { name: "Revoke" }).click();
  await ui.sees("You will be signed out");
  await ui.answer("Revoke");
  await ui.heading("Sign in");
});
