import { badge, empty, listing, muted, page, row } from "../components/blocks.js";
import { button, copyable } from "../components/buttons.js";
import { dialog } from "../components/dialog.js";
import { NAME, field, input, pair, radios, select } from "../components/forms.js";
import { removeButton } from "../components/removal.js";
import { refresh } from "../components/router.js";
import { list, path, post } from "../lib/api.js";
import { facts, when } from "../lib/format.js";
import { listScopes } from "../lib/scopes.js";
import { me } from "../lib/session.js";

const DAY_MILLIS = 86_400_000;

/** @param {string[]} scopes */
function newToken(scopes) {
  const name = input({ ...NAME, placeholder: "ci" });
  const scope = select(me.scope ? scopes : [...scopes, ["", "The whole server"]]);
  const days = select(
    [
      ["7", "In 7 days"],
      ["30", "In 30 days"],
      ["365", "In a year"],
      ["", me.expires ? "With my own token" : "Never"],
    ],
    me.expires ? "" : "30",
  );
  const role = radios(
    "Role",
    [
      ["view", "View", "Reads settings, launches and logs."],
      ["launch", "Launch", "Also launches with stored profiles, and works in sandboxes."],
      ["admin", "Admin", "Also changes settings, stores secrets and makes tokens."],
    ],
    "launch",
  );
  let secret = "";
  const submit = async () => {
    const expires = days.value ? new Date(Date.now() + Number(days.value) * DAY_MILLIS) : null;
    ({ secret } = await post("tokens", { name: name.value, scope: scope.value || null, role: role.value(), expires }));
  };
  const after = async () => {
    await refresh();
    dialog(
      { title: "Copy the token now" },
      muted("The server keeps only its hash, so it is shown this once."),
      copyable(secret, "the token"),
    );
  };
  dialog(
    { title: "New token", action: "Create", submit, after },
    field("Name", name),
    pair(field("Scope", scope), field("Expires", days)),
    role.element,
  );
}

/** @param {Api.Token} token */
function tokenRow({ id, name, role, scope, created, expires }) {
  const isOver = !!expires && Date.parse(expires) < Date.now();
  const consequence = `It stops working at once, and so does each token that was made with it.${id === me.id ? " You will be signed out." : ""}`;
  return row({
    title: name,
    badges: [badge(role), id === me.id && badge("This session", "info"), isOver && badge("Expired", "warning")],
    detail: facts(
      scope ?? "The whole server",
      ["made ", when(created)],
      expires ? [isOver ? "expired " : "expires ", when(expires)] : "never expires",
    ),
    aside: removeButton(name, consequence, () => path`tokens/${id}`, ["Revoke", "Revoked"]),
  });
}

/** @type {import("../components/router.js").Page} */
export async function tokensPage() {
  const [tokens, scopes] = await Promise.all([list("tokens"), listScopes()]);
  const actions = button("New token", () => newToken(scopes), { look: "primary", icon: "plus" });
  return page(
    { title: "Tokens", about: "Each gives a person or a program one role in one scope.", actions },
    listing(tokens.map(tokenRow), empty("key", "No tokens", "Make one for each person and program.")),
  );
}
