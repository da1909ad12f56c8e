import { body, page, panel } from "../components/blocks.js";
import { linkButton } from "../components/buttons.js";
import { NAME, disclosure, field, form, input, pair, valueInput, valueOf } from "../components/forms.js";
import { CREDENTIAL_HELP } from "../components/projects.js";
import { go } from "../components/router.js";
import { done } from "../components/toast.js";
import { Problem, path, put } from "../lib/api.js";
import { links } from "../lib/links.js";
import { listProjects } from "../lib/scopes.js";
import { me } from "../lib/session.js";

/** @type {import("../components/router.js").Page} */
export async function newProjectPage() {
  const projects = await listProjects();
  const [given, likely] = [me.scope?.split("/") ?? [], projects.at(-1)?.scope.split("/").slice(0, 2) ?? []];
  const levels = [0, 1, 2].map((level) =>
    input({ ...NAME, value: given[level] ?? likely[level], readonly: level in given }),
  );
  const [organization, workspace, name] = levels;
  const repository = input({ required: true, placeholder: "https://git.example.com/acme/shop.git" });
  const credential = valueInput({ hidden: true });
  let suggested = "";
  repository.oninput = () => {
    const last = /([\w.-]+?)(\.git)?\/*$/.exec(repository.value.trim())?.[1] ?? "";
    if (name.value === suggested) name.value = suggested = last.toLowerCase();
  };

  async function submit() {
    const scope = levels
      .map((it) => it.value)
      .join("/")
      .toLowerCase();
    if (projects.some((it) => it.scope === scope && it.repositories.length)) {
      throw new Problem({ detail: `there is a project ${scope} already`, hint: "choose another name" });
    }
    const { warnings } = await put(path`scopes/${scope}`, { repositories: [repository.value.trim()] });
    if (credential.value)
      await put(path`scopes/${scope}/git-credential`, { credential: { password: valueOf(credential) } });
    done(`Added ${scope}`, warnings);
    go(links.project(scope, "setup"));
  }

  const about = "Name its repository. The next two screens set its sandbox up.";
  return page(
    { title: "New project", trail: [["Projects", "#/projects"]], about, narrow: true },
    panel(
      body(
        form(
          { submit, action: "Add and continue", others: linkButton("Cancel", "#/projects") },
          field("Repository URL", repository),
          pair(field("Organization", organization), field("Workspace", workspace), field("Project", name)),
          disclosure("The repository is private", field("Access token", credential, CREDENTIAL_HELP)),
        ),
      ),
    ),
  );
}
