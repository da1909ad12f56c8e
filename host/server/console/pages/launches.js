import { empty, listing, page } from "../components/blocks.js";
import { button, linkButton } from "../components/buttons.js";
import { checkbox, labelled } from "../components/forms.js";
import { launchRow } from "../components/launch-rows.js";
import { reportIn } from "../components/notices.js";
import { get } from "../lib/api.js";
import { every, h, update } from "../lib/dom.js";
import { may } from "../lib/session.js";

const [PAGE, MOST, POLL_MILLIS] = [50, 1000, 3000];

/** @type {import("../components/router.js").Page} */
export async function launchesPage({ signal }) {
  const [all, launches, trouble] = [checkbox(true), h("div"), h("div", { class: "slot" })];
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

  const renew = () => reportIn(trouble, load(limit), "warning");
  all.onchange = renew;
  await load(limit);
  every(POLL_MILLIS, signal, renew);
  const actions = labelled(all, "Include failed and removed");
  return page(
    { title: "Launches", about: "Every sandbox, newest first.", actions },
    trouble,
    launches,
    h("div", {}, more),
  );
}
