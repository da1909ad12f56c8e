import { button, empty, linkButton, listing, page } from "../components/blocks.js";
import { checkbox, labelled } from "../components/forms.js";
import { launchRow } from "../components/launch-rows.js";
import { get } from "../lib/api.js";
import { every, h, update } from "../lib/dom.js";
import { may } from "../lib/session.js";

const [PAGE, MOST, POLL_MILLIS] = [50, 1000, 3000];

/** @type {import("../lib/router.js").Page} */
export async function launchesPage({ signal }) {
  const [all, launches] = [checkbox(true), h("div")];
  let limit = PAGE;
  const more = button("Show more", () => load((limit += PAGE)));

  /** @param {number} wanted */
  async function load(wanted) {
    const { checked } = all;
    const { items, next } = await get("launches", { all: checked, limit: wanted });
    if (wanted !== limit || checked !== all.checked) return;
    const start = may("launch") && linkButton("Open the launcher", "#/");
    update(
      launches,
      listing(items.map(launchRow), empty("box", "No launches", "Each sandbox that you launch is listed here.", start)),
    );
    more.hidden = !next || limit >= MOST;
  }

  // A list that could not be renewed stays as it was.
  const renew = () => load(limit).catch(() => {});
  all.onchange = renew;
  await load(limit);
  every(POLL_MILLIS, signal, renew);
  const actions = labelled(all, "Include failed and removed");
  return page({ title: "Launches", about: "Every sandbox, newest first.", actions }, launches, h("div", {}, more));
}
