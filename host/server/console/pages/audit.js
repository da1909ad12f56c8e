import { badge, empty, listing, page, row } from "../components/blocks.js";
import { button } from "../components/buttons.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { code, facts, when } from "../lib/format.js";

/** @param {Api.AuditEntry} entry */
const entryRow = ({ action, subject, scope, caller, time, outcome }) =>
  row({
    title: [action.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`), " ", subject && code(subject)],
    detail: facts(caller.name ?? "the operator", scope, when(time)),
    aside: outcome !== "done" && badge(outcome, "warning"),
  });

/** @type {import("../components/router.js").Page} */
export async function auditPage() {
  let { items, next } = await get("audit");
  const entries = listing(
    items.map(entryRow),
    empty("list", "No changes yet", "Each change is listed here, with who made it."),
  );
  const more = button("Show more", async () => {
    ({ items, next } = await get("audit", { cursor: next }));
    entries.firstElementChild?.append(...items.map(entryRow));
    more.hidden = !next;
  });
  more.hidden = !next;
  return page({ title: "Audit log", about: "Who changed what, newest first." }, entries, h("div", {}, more));
}
