import { badge, body, card, muted, page, panel } from "../components/blocks.js";
import { linkButton } from "../components/buttons.js";
import { confirm } from "../components/dialog.js";
import { NAME, checkbox, field, form, input, labelled } from "../components/forms.js";
import { notice } from "../components/notices.js";
import { BLANK, profileFields } from "../components/profile-fields.js";
import { archiveButton } from "../components/profiles.js";
import { go, guardEdits } from "../components/router.js";
import { settingsTrail } from "../components/settings-page.js";
import { done } from "../components/toast.js";
import { get, list, patch, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { code, facts, prose, when } from "../lib/format.js";
import { links } from "../lib/links.js";
import { chain, inEffect } from "../lib/scopes.js";
import { may, me, reaches } from "../lib/session.js";

/** @param {Api.Example[]} examples @param {ReturnType<typeof profileFields>["script"]} script */
function examplesCard(examples, script) {
  /** @param {Api.Example} example */
  function use({ name, script: text }) {
    const isUnwritten = [BLANK, ...examples, { script: "" }].some((it) => it.script === script.value());
    if (isUnwritten) script.set(text);
    else
      confirm(`Use the ${name} example?`, "It takes the place of the script in the editor.", "Replace", () =>
        script.set(text),
      );
  }
  /** @param {Api.Example} example */
  const item = (example) =>
    h(
      "li",
      {},
      h(
        "button",
        { type: "button", onclick: () => use(example) },
        example.name,
        h("span", { class: "help" }, prose(example.description)),
      ),
    );
  return card({ title: "Examples" }, h("ul", { class: "examples" }, examples.map(item)));
}

const guide = () =>
  card(
    { title: "In a script" },
    body(
      muted(code('echo "::step::Name"'), " begins a step on the timeline."),
      muted(code("echo A=1 >> $PS_ENV"), " hands a variable to the agent."),
      muted(code("echo DIR >> $PS_PATH"), " puts a folder on its PATH."),
    ),
  );

/** @type {import("../components/router.js").Page} */
export async function profilePage({ params: { scope, name }, signal }) {
  // A token sees a wider level's profile through its own scope.
  const from = reaches(scope) ? scope : (me.scope ?? scope);
  /** @type {[Api.ShownProfile | null, Api.Example[], Api.Secret[], Api.Ceiling[]]} */
  const [profile, examples, secrets, ceilings] = await Promise.all([
    name ? get(path`scopes/${from}/profiles/${name}`, { inherited: from !== scope }) : null,
    list("profile-examples"),
    list("secrets", { scope: from }),
    list("ceilings", { scope: from }),
  ]);
  const canEdit = may("admin", scope);
  const fields = profileFields(
    profile ?? BLANK,
    inEffect(scope, secrets),
    ceilings.filter((it) => chain(scope).includes(it.scope)),
    scope,
  );
  const [newName, isDefault] = [input({ ...NAME, placeholder: "node" }), checkbox(profile?.marked)];
  const isMarkEdited = () => isDefault.checked !== !!profile?.marked;

  async function submit() {
    const saved = profile
      ? await patch(path`scopes/${scope}/profiles/${name}`, {
          changes: fields.changes(),
          default: isMarkEdited() ? isDefault.checked : null,
          based_on: profile.revision,
        })
      : await post(path`scopes/${scope}/profiles`, {
          name: newName.value,
          settings: { script: fields.script.value(), ...fields.changes() },
          default: isDefault.checked,
        });
    done(
      saved.changed ? `Saved ${saved.profile.name}, revision ${saved.profile.revision}` : "Nothing had changed",
      saved.warnings,
    );
    go(links.profile(saved.profile), { replace: true });
  }

  const script = card({ title: "Script" }, fields.script.element);
  script.classList.add("script");
  const mark =
    !profile?.archived &&
    labelled(
      isDefault,
      `Mark as the default of ${scope}`,
      "A level's only profile is its default even without the mark.",
    );
  const identity = (!profile || mark) && panel(body(!profile && field("Name", newName), mark));
  const editor = form(
    { submit, action: canEdit && "Save", others: canEdit && linkButton("Cancel", links.settings(scope)) },
    h(
      "div",
      { class: "columns" },
      h(
        "fieldset",
        { class: "stack", disabled: !canEdit },
        !profile && identity,
        script,
        fields.cards,
        profile && identity,
      ),
      h("div", { class: "stack" }, canEdit && examplesCard(examples, fields.script), guide()),
    ),
  );
  editor.classList.add("pinned");
  editor.onkeydown = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    editor.requestSubmit();
  };
  const isEdited = () => fields.isEdited() || isMarkEdited();
  if (!signal.aborted) guardEdits(isEdited);

  return page(
    {
      title: profile?.name ?? "New profile",
      trail: settingsTrail(scope),
      badge: profile?.archived && badge("Archived"),
      about: profile
        ? facts(profile.scope, `revision ${profile.revision}`, ["saved ", when(profile.saved)])
        : `Kept at ${scope}`,
      actions: profile && canEdit && archiveButton(profile, isEdited),
    },
    profile?.first && notice("info", ["The profile ", code(profile.first), " runs ahead of this one"]),
    editor,
  );
}
