// Prints how long a launch's page takes over a long log, in milliseconds, as three lists.

import { api, flow, server } from "../cli/console/harness.mjs";

const ROUNDS = 5;

/** Runs in the page: the time from each act to the end of the second frame after it, which has drawn the result. */
async function respond() {
  const frame = () => new Promise(requestAnimationFrame);
  const timed = async (act) => {
    await frame();
    const start = performance.now();
    act();
    await frame().then(frame);
    return performance.now() - start;
  };
  const [log, filter] = [".log", "[type=search]"].map((selector) => document.querySelector(selector));
  const [jumps, filters] = [[], []];
  for (let jump = 1; jump <= 20; jump++) {
    jumps.push(await timed(() => (log.scrollTop = ((jump * 0.37) % 1) * log.scrollHeight)));
  }
  for (const text of ["p", "package", "package 9", "nothing"]) {
    filters.push(await timed(() => Object.assign(filter, { value: text }).dispatchEvent(new Event("input"))));
  }
  return [jumps, filters];
}

await flow(async (ui, page) => {
  await api("POST", "scopes/acme:web:shop/profiles", {
    name: "long",
    settings: { script: "seq -f 'fetched package %g from the cache' 100000" },
  });
  const { id } = await api("POST", "launches", { scope: "acme/web/shop" });
  await ui.signIn();
  const times = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.goto(`${server}/#/launches/${id}`);
    times[0].push(
      await page.evaluate(async () => {
        while (!document.querySelector("[data-line='100000']")) await new Promise(requestAnimationFrame);
        return performance.now();
      }),
    );
    (await page.evaluate(respond)).forEach((samples, index) => times[index + 1].push(...samples));
  }
  console.log(JSON.stringify(times));
});
