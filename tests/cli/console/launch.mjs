import assert from "node:assert/strict";

import { HOSTILE, api, eventually, flow, listen } from "./harness.mjs";
import { remote } from "./remote.mjs";

const SECRET = "tangerine-90417x";

const SCRIPTS = {
  main: `echo '::step::${HOSTILE}'
printf '\\033[31m%s\\033[0m\\n' '${HOSTILE}' "token $NPM_TOKEN"
echo '::step::Print a lot'
seq -f 'line %g' 100000
printf '10%%\\r100%%\\n'
echo APP_ENV=development >> "$PS_ENV"`,
  broken: "set -e\necho '::step::Fetch'\necho '::step::Build the app'\npnpmm install",
  slow: "echo '::step::Install dependencies'\necho resolved 412 packages\nsleep 600",
};

await flow(async (ui, page) => {
  ui.secrets = [SECRET];
  await api("PUT", "scopes/acme:web:blog", {});
  await api("PUT", "scopes/acme:web:gone", {
    repositories: [`${await listen((_, response) => response.writeHead(404).end())}/gone.git`],
  });
  await api("PUT", "scopes/acme:web:shop", { repositories: [await remote("shop", { "README.md": "Shop\n" })] });
  await api("PUT", "scopes/acme:web:shop/secrets/NPM_TOKEN", { value: SECRET });
  for (const [name, script] of Object.entries(SCRIPTS)) {
    const settings = {
      script,
      timeout: { secs: 900, nanos: 0 },
      secrets: [{ name: "NPM_TOKEN", variable: "NPM_TOKEN" }],
    };
    await api("POST", "scopes/acme:web:shop/profiles", { name, settings, default: name === "main" });
  }
  const status = (text) => ui.sees(text, page.locator(".page-head .badge"));
  const launch = async (scope, profile) => {
    await ui.open(`launch/${scope}`, "Launch a sandbox");
    await page.getByText("Advanced settings").click();
    await ui.field("Sandbox profile").selectOption({ label: profile });
    await ui.press("Launch");
  };

  // By keyboard alone.
  await ui.signIn();
  await ui.tabTo(ui.field("Project"));
  await page.keyboard.press("End");
  await ui.sees("Runs main of acme/web/shop");
  await ui.tabTo(ui.control("Launch"));
  await page.keyboard.press("Enter");
  await status("Ready");
  const id = page.url().split("/").at(-1);
  await ui.sees("APP_ENV", ui.card("Handed over"));
  for (const text of [HOSTILE, "Ready in"]) await ui.sees(text, ui.card("Timeline"));
  assert.equal(await page.locator(".step.good .track i").count(), 2);

  // A tab that comes back into view resumes its stream, and gets nothing twice.
  const resumed = page.waitForResponse(/last_event_id=/);
  await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
  await resumed;

  const [output, log] = [ui.card("Output"), page.locator(".log")];
  await ui.sees("100,005 lines", output);
  await ui.sees(/^100%$/, output);
  assert((await page.locator(".log-lines > div").count()) < 100);
  await log.press("Home");
  await output.getByText(HOSTILE, { exact: true }).waitFor();
  await ui.sees("token ***", output);
  await ui.fill({ "Filter the output": "LINE 5432" });
  await ui.sees("11 of 100,005 lines", output);
  await ui.fill({ "Filter the output": "" });
  const [download] = await Promise.all([page.waitForEvent("download"), ui.press("Download the output")]);
  assert.equal(
    Buffer.concat(await (await download.createReadStream()).toArray())
      .toString()
      .split("\n").length,
    100_006,
  );

  const calls = ui.card("Agent's calls");
  const open = api("POST", `launches/${id}/calls`, {
    command: `until [ -e /tmp/go ]; do sleep 0.1; done # ${HOSTILE}`,
  });
  await ui.sees("Running", calls);
  await ui.fill({ Command: `touch /tmp/go; echo work > new.txt; echo "$APP_ENV ${HOSTILE}"; (exit 3)` });
  await page.keyboard.press("Enter");
  await open;
  for (const text of ["Exit 0", "Exit 3", `development ${HOSTILE}`]) await ui.sees(text, calls);
  await ui.sees("100,005 lines", output);
  await ui.inspect("launch");

  await ui.press("Restart");
  await Promise.all([page.waitForResponse(/restart$/), ui.answer("Restart")]);
  await ui.sees("Ready in", page.locator(".timeline").nth(1));
  await status("Ready");
  assert.equal((await api("POST", `launches/${id}/calls`, { command: "cat new.txt" })).stdout, "work\n");
  await ui.press("Stop");
  await status("Stopped");
  await ui.press("Start");
  await status("Ready");
  await ui.press("Remove");
  ui.expectedRefusals = [409];
  await ui.press("Remove", page.getByRole("dialog"));
  await ui.sees("work", page.getByRole("alert"));
  await page.getByRole("checkbox", { name: "Also delete work" }).check();
  await ui.answer("Remove");
  await status("Removed");

  await launch("acme:web:shop", "broken (acme/web/shop)");
  const warning = page.locator(".notice.warning").filter({ hasText: "The step “Build the app” failed" });
  await ui.sees("There is no command pnpmm", warning);
  await status("Ready");
  await ui.inspect("launch-warning");

  await launch("acme:web:shop", "slow (acme/web/shop)");
  for (const text of ["Install dependencies", "resolved 412 packages"]) await ui.sees(text, ui.card("Current step"));
  await ui.inspect("launch-live");
  await ui.press("Stop");
  await ui.card("Current step").waitFor({ state: "hidden" });
  await eventually("no step to be running", async () => (await page.locator(".step.busy").count()) === 0);

  await launch("acme:web:shop", "None");
  await ui.sees("No profile: none was wanted", ui.card("Timeline"));
  await status("Ready");

  // Refused before or after its page opens, it says why.
  ui.expectedRefusals = [503];
  await launch("acme:web:gone", "None");
  await ui.sees("Could not fetch", page.getByRole("alert"));

  await ui.open("launches", "Launches");
  await ui.sees("Removed", ui.row(id));
  await ui.inspect("launches");
  await page.getByRole("checkbox").uncheck();
  await ui.row(id).waitFor({ state: "detached" });
  await ui.open("", "Launch a sandbox");
  await page.getByText("Advanced settings").click();
  await ui.inspect("launcher");
});
