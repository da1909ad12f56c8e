import assert from "node:assert/strict";

import { api, eventually, flow } from "./harness.mjs";

const SHOP = "scopes/acme:web:shop";
const AWAY = { status: 503, code: "store.unreachable", detail: "the database is away" };
const CROWDED = { status: 429, code: "http.limit", detail: "this token has too many streams" };
const BROKEN = { status: 500, code: "internal", detail: "something broke" };

const refusal = (problem) => ({ status: problem.status, json: problem });
const streamOf = (problem) => ({
  contentType: "text/event-stream",
  body: `event: problem\ndata: ${JSON.stringify(problem)}\n\n`,
});

await flow(async (ui, page) => {
  ui.expectedRefusals = [400, 401, 429, 503];
  await api("PUT", "scopes/acme:web:blog", {});
  await api("POST", `${SHOP}/profiles`, { name: "base", settings: { script: "true" } });
  const { id } = await api("POST", "launches", { scope: "acme/web/shop" });
  const token = await api("POST", "tokens", { name: "brief", scope: "acme", role: "admin" });
  const [status, toasts] = [page.locator(".page-head .badge"), page.locator(".toasts")];

  // One route serves throughout, so that no request slips through between two stand-ins.
  let standIn = null;
  await page.route("**/v1/**", (route) =>
    standIn?.address.test(route.request().url()) ? standIn.handle(route) : route.continue(),
  );

  /** Gives this answer in the server's place, from now on. */
  const answer = (address, response) => (standIn = { address, handle: (route) => route.fulfill(response) });

  /** Keeps back this many requests that `act` makes, and gives them. */
  async function hold(address, count, act) {
    const held = [];
    standIn = { address, handle: (route) => held.push(route) };
    await act();
    await eventually("the requests", () => held.length === count);
    standIn = null;
    return held;
  }

  // A stream that breaks for good says nothing of its launch.
  await ui.signIn(token.secret);
  answer(/\/events/, streamOf(BROKEN));
  await ui.open(`launches/${id}`, `Launch ${id}`);
  await ui.sees("Something broke");
  assert.equal(await status.innerText(), "Ready");

  // One that is cut or refused for a while says why, and then loses no event.
  answer(/\/events/, streamOf(AWAY));
  await page.reload();
  await ui.sees("The database is away");
  answer(/\/events/, refusal(CROWDED));
  await ui.sees("too many streams");
  standIn = null;
  await ui.sees("Ready in", ui.card("Timeline"));
  await page.getByText("too many streams").waitFor({ state: "detached" });

  // The launch's state is asked for again, though no event is left to prompt that.
  await api("POST", `launches/${id}/stop`, {});
  await ui.sees("Stopped", status);
  answer(/launches\/\w+$/, refusal(AWAY));
  await api("DELETE", `launches/${id}`);
  await ui.sees(/^Removed/, ui.card("Timeline"));
  await ui.sees("The database is away");
  standIn = null;
  await ui.sees("Removed", status);

  await ui.open("launches", "Launches");
  answer(/launches\?/, refusal(AWAY));
  await page.getByRole("checkbox").uncheck();
  await ui.sees("The database is away");

  await ui.press("Automations");
  await ui.press("New automation");
  await page.getByRole("dialog").waitFor();
  answer(/profiles\?/, refusal(AWAY));
  await ui.field("Project").selectOption("acme/web/shop");
  await ui.sees("The database is away", page.getByRole("dialog"));

  // Of answers that come late, only the last one counts.
  const asked = await hold(/profiles\?/, 3, async () => {
    for (const name of ["shop", "blog", "shop"]) await ui.field("Project").selectOption(`acme/web/${name}`);
  });
  for (const route of asked) await route.fulfill({ response: await route.fetch() });
  await page.locator("option", { hasText: "base" }).first().waitFor({ state: "attached" });
  assert.equal(await page.locator("option", { hasText: "base" }).count(), 1);
  await ui.answer("Cancel");

  // A failure outlives its dialog, and neither it nor a warning is pushed out by what follows.
  await ui.open("projects/acme:web:shop/environment", "shop");
  await ui.press("New variable");
  await ui.fill({ Name: "PS_ENV", Value: "1" });
  const [saving] = await hold(/variables$/, 1, () => ui.press("Save"));
  await ui.answer("Cancel");
  await saving.continue();
  await ui.sees("PS_ENV", toasts);
  const names = ["FIRST", "SECOND", "THIRD", "FOURTH"];
  await ui.press("Import");
  await ui.fill({ "Contents of a .env file": names.map((name) => `${name}=\${OTHER}`).join("\n") });
  await ui.answer("Import");
  for (const text of [...names, "PS_ENV"]) await ui.sees(text, toasts);

  // A page that only listens learns that its token has ended, and the next person gets none of its messages.
  const quiet = await api("POST", "launches", { scope: "acme/web/shop" });
  await api("POST", `launches/${quiet.id}/stop`, {});
  await ui.open(`launches/${quiet.id}`, `Launch ${quiet.id}`);
  await ui.sees(/^Stopped/, ui.card("Timeline"));
  await api("DELETE", `tokens/${(await api("GET", "tokens")).items.find((it) => it.name === "brief").id}`);
  await ui.heading("Sign in");
  await ui.signIn();
  assert.equal(await toasts.innerText(), "");
});
