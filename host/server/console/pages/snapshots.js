import { empty, listing, page, row } from "../components/blocks.js";
import { removeButton } from "../components/removal.js";
import { list, path } from "../lib/api.js";
import { code, facts, size, when } from "../lib/format.js";
import { may } from "../lib/session.js";

/** @param {Api.Snapshot} snapshot */
const snapshotRow = ({ id, project, profile, bytes, used, expires }) =>
  row({
    title: project,
    detail: facts(
      code(id),
      `${profile.name}, revision ${profile.revision}`,
      size(bytes),
      ["used ", when(used)],
      ["expires ", when(expires)],
    ),
    aside:
      may("admin") &&
      removeButton(`snapshot ${id}`, "The next launch runs its setup again.", () => path`snapshots/${id}`),
  });

/** @type {import("../components/router.js").Page} */
export async function snapshotsPage() {
  const none = empty(
    "layers",
    "No snapshots",
    "Turn on “Keep a snapshot” in a profile, and its next launch makes one.",
  );
  return page(
    { title: "Snapshots", about: "Sandboxes saved after setup, from which later launches start warm." },
    listing((await list("snapshots")).map(snapshotRow), none),
  );
}
