import { badge, card, empty, row, rows } from "../components/blocks.js";
import { button, linkButton } from "../components/buttons.js";
import { notice } from "../components/notices.js";
import { archiveButton } from "../components/profiles.js";
import { refresh } from "../components/router.js";
import { settingsPage } from "../components/settings-page.js";
import { done } from "../components/toast.js";
import { get, list, patch, path } from "../lib/api.js";
import { code, facts, prose } from "../lib/format.js";
import { links } from "../lib/links.js";
import { isProject, usableProfiles } from "../lib/scopes.js";
import { may } from "../lib/session.js";

/** @param {Api.Profile} profile */
function defaultButton({ scope, name }) {
  const act = async () => {
    await patch(path`scopes/${scope}/profiles/${name}`, { changes: {}, default: true });
    done(`${name} is the default of ${scope}`);
    await refresh();
  };
  return button("Make default", act, { look: "quiet", name: `Make default: ${name}` });
}

/** @param {string} scope @param {Api.Explanation} explanation */
function verdict(scope, { profile, reason }) {
  const who = isProject(scope) ? "Launches" : "Projects with no default of their own";
  const title = profile ? [`${who} run `, code(profile.name), ` of ${profile.scope}`] : `${who} run no script`;
  return notice("info", title, prose(`${reason}.`));
}

/** @type {import("../components/router.js").Page} */
export async function profilesPage({ params: { scope } }) {
  /** @type {[Api.Profile[], Api.Explanation]} */
  const [profiles, explanation] = await Promise.all([
    list("profiles", { scope }),
    get(path`scopes/${scope}/explanation`),
  ]);
  const canEdit = may("admin", scope);

  /** @param {Api.Profile} profile */
  function profileRow(profile) {
    const isOwn = profile.scope === scope;
    const why = profile.marked ? "marked as the default" : "the only profile at its level";
    const wins = explanation.profile?.scope === profile.scope && explanation.profile.name === profile.name;
    return row({
      title: profile.name,
      href: links.profile(profile),
      badges: wins && badge("Default", "info"),
      detail: facts(!isOwn && profile.scope, `revision ${profile.revision}`, profile.default && why),
      aside: isOwn &&
        canEdit && [!profile.archived && !profile.default && defaultButton(profile), archiveButton(profile)],
    });
  }

  const own = profiles.filter((it) => it.scope === scope);
  const [live, archived] = [false, true].map((state) => own.filter((it) => it.archived === state).map(profileRow));
  const above = usableProfiles(scope, profiles).filter((it) => it.scope !== scope);
  const add =
    canEdit && linkButton("New profile", links.settings(scope, "new-profile"), { look: "primary", icon: "plus" });
  return settingsPage(
    scope,
    "Sandbox profiles",
    verdict(scope, explanation),
    card(
      {
        title: "Profiles",
        about: "A profile is a script that sets a sandbox up before the agent starts.",
        actions: add,
      },
      live.length
        ? rows(live)
        : empty("script", "No profile at this level", "Start from one of the examples, or write your own."),
    ),
    above.length > 0 &&
      card({ title: "Inherited", about: "A launch may name any of these." }, rows(above.map(profileRow))),
    archived.length > 0 &&
      card({ title: "Archived", about: "No launch runs these. Their revisions are kept." }, rows(archived)),
  );
}
