import { code, facts, when } from "../lib/format.js";
import { links } from "../lib/links.js";
import { badge, row } from "./blocks.js";

/** @type {Record<Api.Launch["status"], [string, import("./blocks.js").Tone?]>} */
const STATUSES = {
  starting: ["Starting", "busy"],
  ready: ["Ready", "good"],
  stopped: ["Stopped"],
  failed: ["Failed", "bad"],
  removed: ["Removed"],
};

/** @param {Api.Launch["status"]} status */
export const statusBadge = (status) => badge(...STATUSES[status]);

/** @param {Api.Launch} launch */
export const launchRow = ({ id, scope, status, profile, warm, created, warnings, work }) =>
  row({
    title: scope,
    href: links.launch(id),
    detail: facts(code(id), profile ?? "no profile", warm && "warm", when(created)),
    aside: [
      work === "unpulled" && badge("Has work", "info"),
      status === "ready" && warnings.length > 0 && badge("Warning", "warning"),
      statusBadge(status),
    ],
  });
