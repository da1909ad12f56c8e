import { badge, body, card, panel, row, rows } from "../components/blocks.js";
import { field, form, input, radios } from "../components/forms.js";
import { projectPage } from "../components/project-page.js";
import { removeButton } from "../components/removal.js";
import { refresh } from "../components/router.js";
import { done } from "../components/toast.js";
import { variableRow } from "../components/variable-row.js";
import { get, list, path, put, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, facts, size, when } from "../lib/format.js";
import { inEffect } from "../lib/scopes.js";
import { may } from "../lib/session.js";
import { joinWords, splitWords } from "../lib/words.js";

/** @type {[string, string, string][]} */
const PRESETS = [
  ["claude", "Claude Code", "Anthropic's agent, installed on first use."],
  ["codex", "Codex", "OpenAI's agent, installed on first use."],
  ["gemini", "Gemini CLI", "Google's agent, installed on first use."],
];

/** @param {string[] | null} agent */
const presetOf = (agent) => PRESETS.find(([name]) => name === agent?.[0]);

/** @param {string} scope @param {Api.ShownAgent} shown */
function choiceForm(scope, { agent, chosen_at }) {
  const own = chosen_at === scope ? agent : null;
  const inherited =
    !own && agent ? `${joinWords(agent)}, as ${chosen_at} chose.` : "A wider level's choice, or else a shell.";
  const kind = radios(
    "Agent",
    [...PRESETS, ["command", "A command", "Any program in the sandbox."], ["inherit", "No choice here", inherited]],
    own ? (presetOf(own)?.[0] ?? "command") : "inherit",
  );
  kind.element.classList.add("tiles");
  const help = "Words split as in a shell. Nothing is expanded.";
  const [extra, command] = [presetOf(own) ? own?.slice(1) : [], presetOf(own) ? [] : own].map((words) =>
    input({ class: "mono", value: joinWords(words ?? []) }),
  );
  const [extraField, commandField] = [field("Arguments", extra, help), field("Command", command, help)];
  const arrange = () => {
    command.required = kind.value() === "command";
    [commandField.hidden, extraField.hidden] = [!command.required, !presetOf([kind.value()])];
  };
  kind.element.onchange = arrange;
  arrange();

  async function submit() {
    const route = path`scopes/${scope}/agent`;
    if (kind.value() === "command") await put(route, { agent: splitWords(command.value) });
    else if (kind.value() !== "inherit") await put(route, { agent: [kind.value(), ...splitWords(extra.value)] });
    else if (own) await remove(route);
    done("Saved the agent");
    await refresh();
  }

  const canEdit = may("admin", scope);
  return form(
    { submit, action: canEdit && "Save" },
    h("fieldset", { class: "stack", disabled: !canEdit }, kind.element, extraField, commandField),
  );
}

/** @param {string} scope @param {Api.ShownAgent} shown @param {Map<string, Api.Variable>} variables */
function presetSettings(scope, { agent, key, program, signed_in, files, bytes }, variables) {
  const [preset, title] = presetOf(agent) ?? [];
  if (!preset || !key) return null;
  const forget = () => path`scopes/${scope}/agent/memory/${preset}`;
  return card(
    { title: `Settings of ${title}` },
    rows([
      variableRow(scope, {
        name: key,
        stored: variables.get(key),
        isSensitive: true,
        about: "Its API key, unless you sign in",
      }),
      row({
        title: "Sign-in and history",
        badges: signed_in && badge("Signed in", "good"),
        detail: files ? facts(count(files, "file"), size(bytes)) : "Nothing is kept for this project yet.",
        aside:
          files > 0 &&
          may("admin", scope) &&
          removeButton("the sign-in and history", "The agent starts afresh in the next sandbox.", forget, [
            "Forget",
            "Forgot",
          ]),
      }),
      row({
        title: "Program",
        detail: program
          ? facts(program.version, ["installed ", when(program.installed)])
          : "The first launch installs it.",
      }),
    ]),
  );
}

/** @type {import("../components/router.js").Page} */
export async function agentPage({ params: { scope } }) {
  const [project, shown, variables] = await Promise.all([
    get(path`scopes/${scope}`),
    get(path`scopes/${scope}/agent`),
    list("variables", { scope }),
  ]);
  return projectPage(
    project,
    "Agent",
    panel(body(choiceForm(scope, shown))),
    presetSettings(scope, shown, inEffect(scope, variables)),
  );
}
