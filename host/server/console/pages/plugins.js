import { badge, empty, listing, page, row } from "../components/blocks.js";
import { button } from "../components/buttons.js";
import { dialog } from "../components/dialog.js";
import { field, input, radios, select, textarea } from "../components/forms.js";
import { removeButton } from "../components/removal.js";
import { refresh } from "../components/router.js";
import { done } from "../components/toast.js";
import { Problem, list, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { facts, linesOf } from "../lib/format.js";
import { listScopes } from "../lib/scopes.js";
import { may } from "../lib/session.js";

/** @param {File} file @returns {Promise<string>} */
const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(new Problem({ detail: `could not read ${file.name}` }));
    reader.readAsDataURL(file);
  });

/** @param {string} line */
function setting(line) {
  const [, name, value] = /^([^=]+?)\s*=\s*(.*)$/.exec(line) ?? [];
  if (!name) throw new Problem({ detail: `the setting "${line}" has no value`, hint: "write name=value" });
  return [name, value];
}

/** @param {string[]} scopes */
function addPlugin(scopes) {
  const [scope, settings] = [select(scopes), textarea("", { class: "mono" })];
  const [file, name] = [h("input", { type: "file", accept: ".wasm" }), input({ placeholder: "strict-leaks" })];
  const source = radios(
    "Source",
    [
      ["file", "A component that I upload"],
      ["bundled", "One that comes with Prestage"],
    ],
    "file",
  );
  const [fileField, nameField] = [field("Component", file), field("Name", name)];
  const arrange = () => {
    nameField.hidden = file.required = source.value() === "file";
    fileField.hidden = name.required = !file.required;
  };
  source.element.onchange = arrange;
  arrange();
  const submit = async () => {
    const from =
      file.required && file.files ? { component: await base64(file.files[0]) } : { bundled: name.value.trim() };
    const added = await post(path`scopes/${scope.value}/plugins`, {
      ...from,
      settings: Object.fromEntries(linesOf(settings.value).map(setting)),
    });
    done(`Added ${added.manifest.name}`);
  };
  dialog(
    { title: "Add a plugin", action: "Add", submit, after: refresh },
    field("Scope", scope),
    source.element,
    fileField,
    nameField,
    field("Settings", settings, "One name=value a line."),
  );
}

/** @param {Api.Plugin} plugin */
const pluginRow = ({ scope, manifest: { name, version, description }, detector, parser, policy }) =>
  row({
    title: name,
    badges: [detector && badge("Detector"), !!parser && badge("Output parser"), !!policy && badge("Leak policy")],
    detail: [h("p", {}, description), facts(version, scope ?? "always on")],
    aside:
      scope &&
      may("admin", scope) &&
      removeButton(name, `Launches in ${scope} stop using it.`, () => path`scopes/${scope}/plugins/${name}`),
  });

/** @type {import("../components/router.js").Page} */
export async function pluginsPage() {
  const [plugins, scopes] = await Promise.all([list("plugins"), listScopes()]);
  const actions =
    may("admin") &&
    scopes.length > 0 &&
    button("Add a plugin", () => addPlugin(scopes), { look: "primary", icon: "plus" });
  return page(
    { title: "Plugins", about: "WebAssembly components that scan repositories, read output and catch leaks.", actions },
    listing(plugins.map(pluginRow), empty("plug", "No plugins", "Add one to a scope, and its launches use it.")),
  );
}
