import assert from "node:assert/strict";
import { createHash } from "node:crypto";

import { flow } from "./harness.mjs";
import { remote } from "./remote.mjs";

const [TOKEN, GIT_TOKEN, PASSWORD] = ["tangerine-90417x", "lime-4471-clone", "plum-3318-login"];
const hash = (text) => createHash("sha1").update(text).digest("hex");

/** Its install fails without the token, as one from a private registry would, and its page is behind a login. */
const FILES = {
  "package.json": JSON.stringify({ name: "shop", scripts: { start: "node server.js", postinstall: "node check.js" } }),
  ".npmrc": `audit=false\nupdate-notifier=false\npackage-lock=false
@acme:registry=https://npm.example.com/\n//npm.example.com/:_authToken=\${NPM_TOKEN}\n`,
  ".env.example": "SENDGRID_API_KEY=\n",
  "check.js": `if (!process.env.NPM_TOKEN) {
    console.log("npm error code E401");
    process.exit(1);
  }`,
  "server.js": `require("http").createServer(async (request, response) => {
    const sent = new URLSearchParams((await request.toArray()).join(""));
    response.setHeader("Content-Type", "text/html");
    response.end(require("crypto").hash("sha1", sent.get("password") ?? "") === "${hash(PASSWORD)}"
      ? "<title>Shop</title><h1>Orders</h1><p>Three are open.</p>"
      : "<form method=post><input name=user type=email><input name=password type=password><button>Sign in</button></form>");
  }).listen(4100);`,
};

await flow(async (ui, page) => {
  ui.secrets = [TOKEN, GIT_TOKEN, PASSWORD];
  await ui.signIn();
  await ui.open("projects", "Projects");
  await ui.press("New project");
  await ui.fill({ "Repository URL": await remote("shop", FILES, GIT_TOKEN), Organization: "acme", Workspace: "web" });
  await page.getByText("The repository is private").click();
  await ui.fill({ "Access token": GIT_TOKEN });
  await ui.inspect("new-project");
  await ui.press("Add and continue");

  await ui.sees(".npmrc:5", ui.card("Secrets"));
  await ui.fill({ User: "demo@example.com", Password: PASSWORD });
  await ui.inspect("setup-inputs");
  await ui.press("Start the run");
  const waiting = page.locator(".notice").filter({ hasText: "Needs input" });
  await waiting.waitFor();
  assert.deepEqual(await waiting.locator("code").allTextContents(), ["NPM_TOKEN"]);
  await ui.field("NPM_TOKEN").waitFor();
  await ui.inspect("setup-needs-input");

  await ui.fill({ NPM_TOKEN: TOKEN });
  await ui.press("Continue");
  await ui.sees("The app runs");
  await ui.sees("signed in");
  const screenshot = page.getByRole("img", { name: "Screenshot of the running app: Shop" });
  assert((await screenshot.evaluate((image) => image.decode().then(() => image.naturalWidth))) > 0);
  await ui.sees("Ready in", ui.card("Timeline"));
  await ui.inspect("setup-ready");

  await ui.press("Launch a sandbox");
  await ui.sees("Warm, from a snapshot");
  await ui.press("acme/web/shop", ui.card("Details"));
  await ui.sees("Set up and proven");
  await ui.sees("Secret", ui.row("NPM_TOKEN"));
  await ui.press("Settings of acme/web/shop");
  await ui.press("Repository");
  await ui.sees("Has a credential");
  await ui.inspect("repository");
});
