import { badge, card, page, panel, row, rows } from "../components/blocks.js";
import { newProjectButton, noProjects, settingsButton } from "../components/projects.js";
import { list } from "../lib/api.js";
import { links } from "../lib/links.js";
import { chain, isProject, nameOf } from "../lib/scopes.js";

/** @param {Api.Project} project */
function scopeRow({ scope, repositories }) {
  const aside = settingsButton(scope);
  const element = isProject(scope)
    ? row({ title: nameOf(scope), href: links.project(scope), detail: repositories[0] ?? "No repository", aside })
    : row({ title: nameOf(scope), badges: badge("Workspace"), aside });
  element.classList.add(isProject(scope) ? "nested" : "group");
  return element;
}

/** @type {import("../components/router.js").Page} */
export async function projectsPage() {
  /** @type {Api.Project[]} */
  const known = await list("scopes");
  const repositories = new Map(known.map((it) => [it.scope, it.repositories]));
  // A space sorts before every letter of a name, which keeps a scope's children right after it.
  const key = (/** @type {string} */ scope) => scope.replaceAll("/", " ");
  const scopes = [...new Set(known.flatMap((it) => chain(it.scope)))].sort((a, b) => (key(a) < key(b) ? -1 : 1));
  const organizations = [...Map.groupBy(scopes, (scope) => scope.split("/")[0])].map(([name, [, ...inside]]) =>
    card(
      { title: name, about: "Organization", actions: settingsButton(name) },
      inside.length > 0 &&
        rows(inside.map((scope) => scopeRow({ scope, repositories: repositories.get(scope) ?? [] }))),
    ),
  );
  const about = "A project inherits profiles and secrets from its workspace and its organization.";
  return page(
    { title: "Projects", about, actions: known.length > 0 && newProjectButton() },
    known.length ? organizations : panel(noProjects()),
  );
}
