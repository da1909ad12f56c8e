// A browser that reaches the test's server and nothing else, and fails the flow on anything in its console.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../../target/tools/browser/", import.meta.url));
const { chromium } = require("playwright-core");
const AXE = readFileSync(require.resolve("axe-core/axe.min.js"), "utf8");

export const { CONSOLE_URL: server, CONSOLE_TOKEN: adminToken, CONSOLE_SCREENSHOTS: screenshots } = process.env;

/** Markup that must stay text wherever it lands. */
export const HOSTILE = `<img src=x onerror=alert(1)><b id=injected>bold</b>`;

const [DESK, PHONE] = [
  { width: 1280, height: 860 },
  { width: 360, height: 740 },
];
/** It tells a hang from a busy machine, and measures nothing. */
const PATIENCE_MILLIS = 120_000;

/** Calls the API as an admin, beside the browser. */
export async function api(method, route, body) {
  const headers = { authorization: `Bearer ${adminToken}`, "content-type": "application/json" };
  const response = await fetch(`${server}/v1/${route}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert(response.ok, `${method} ${route}: ${text}`);
  return text && JSON.parse(text);
}

export async function listen(answer) {
  const listener = createServer(answer).listen(0, "127.0.0.1").unref();
  await once(listener, "listening");
  return `http://127.0.0.1:${listener.address().port}`;
}

export async function eventually(what, holds) {
  const deadline = Date.now() + PATIENCE_MILLIS;
  while (!(await holds())) {
    assert(Date.now() < deadline, `gave up waiting for ${what}`);
    await new Promise((resume) => setTimeout(resume, 50));
  }
}

class Console {
  complaints = [];
  /** Values that no answer of the server may hold. */
  secrets = [];
  expectedRefusals = [];

  constructor(page) {
    this.page = page;
    page.on("pageerror", (error) => this.complaints.push(error.stack));
    page.on("console", (message) => {
      const status = Number(/status of (\d+)/.exec(message.text())?.[1]);
      if (!this.expectedRefusals.includes(status)) this.complaints.push(`${message.text()} ${message.location().url}`);
    });
    page.on("request", (request) => new URL(request.url()).origin === server || this.complaints.push(request.url()));
  }

  /** Watches every answer and every event that reaches the browser. */
  async watchForSecrets() {
    const check = (text) =>
      this.complaints.push(...this.secrets.filter((it) => text.includes(it)).map((it) => `leaked ${it}`));
    this.page.on("requestfinished", async (request) =>
      check(
        await request
          .response()
          .then((it) => it.text())
          .catch(() => ""),
      ),
    );
    const devtools = await this.page.context().newCDPSession(this.page);
    await devtools.send("Network.enable");
    devtools.on("Network.eventSourceMessageReceived", ({ data }) => check(data));
  }

  async signIn(token = adminToken) {
    await this.page.goto(`${server}/#token=${token}`);
    await this.heading("Launch a sandbox");
  }

  async open(hash, heading) {
    await this.page.goto(`${server}/#/${hash}`);
    await this.heading(heading);
  }

  heading = (name) => this.page.getByRole("heading", { name, level: 1 }).waitFor();
  card = (name) => this.page.getByRole("region", { name, exact: true });
  row = (text) => this.page.locator(".row").filter({ hasText: text });
  field = (label) => this.page.getByLabel(label, { exact: true }).and(this.page.locator("input, select, textarea"));
  control = (name, within = this.page) =>
    within.getByRole("button", { name, exact: true }).or(within.getByRole("link", { name, exact: true }));
  press = (name, within) => this.control(name, within).click();
  sees = (text, within = this.page) => within.getByText(text).filter({ visible: true }).first().waitFor();

  async fill(values) {
    for (const [label, value] of Object.entries(values)) await this.field(label).fill(value);
  }

  /** Presses a dialog's button, and waits for it to close. */
  async answer(name) {
    const dialog = await this.page.getByRole("dialog").elementHandle();
    await this.press(name, this.page.getByRole("dialog"));
    await dialog.waitForElementState("hidden");
  }

  /** Presses Tab until the focus is there. */
  async tabTo(target) {
    for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
      assert(presses < 60, `the keyboard does not reach ${target}`);
      await this.page.keyboard.press("Tab");
    }
  }

  /** Holds the page as it stands to WCAG and to the window's width: light on a desk, and dark on a phone. */
  async inspect(name) {
    const { page } = this;
    assert.equal(await page.locator("#injected, img[onerror]").count(), 0, `${name} took text for markup`);
    if (!(await page.evaluate("'axe' in window"))) await page.evaluate(AXE);
    for (const [colorScheme, size] of [["dark", PHONE], ...(screenshots ? [["dark", DESK]] : []), ["light", DESK]]) {
      const view = `${name}-${colorScheme}-${size.width}`;
      // With no motion, nothing is measured halfway through a fade.
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.setViewportSize(size);
      const faults = await page.evaluate(async () => {
        for (const toast of document.querySelectorAll(".toasts .good")) toast.remove();
        const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
        const faults = violations.flatMap(({ id, nodes }) =>
          nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
        );
        return document.documentElement.scrollWidth > innerWidth ? [...faults, "wider than the window"] : faults;
      });
      if (screenshots) await page.screenshot({ path: `${screenshots}/${view}.png`, fullPage: true, caret: "initial" });
      this.complaints.push(...faults.map((fault) => `${view}: ${fault}`));
    }
  }
}

/** Runs one flow in a browser of its own. */
export async function flow(steps) {
  const deadEnd = await listen((request) => request.destroy());
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      `--proxy-server=${deadEnd}`,
      `--proxy-bypass-list=<-loopback>;${new URL(server).host}`,
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
  const ui = new Console(await browser.newPage({ viewport: DESK }));
  ui.page.setDefaultTimeout(Number(process.env.CONSOLE_PATIENCE ?? PATIENCE_MILLIS));
  try {
    await ui.watchForSecrets();
    await steps(ui, ui.page);
    assert.deepEqual(ui.complaints, []);
  } catch (error) {
    console.error(`At ${ui.page.url()}:\n${await ui.page.locator("body").innerText()}\n`, ui.complaints);
    throw error;
  } finally {
    await browser.close();
  }
}
