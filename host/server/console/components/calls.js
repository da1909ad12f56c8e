import { get, path, post } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { count, duration, facts, when } from "../lib/format.js";
import { badge, body, card, muted, row, rows } from "./blocks.js";
import { form, input } from "./forms.js";

const SHOWN = 30;
const TIMEOUT_MILLIS = 60_000;

/** @param {Api.Outcome | null} outcome */
function outcomeBadge(outcome) {
  if (!outcome) return badge("Running", "busy");
  if (outcome.result === "exited") return badge(`Exit ${outcome.code}`, outcome.code ? "bad" : "good");
  return badge(
    { timed_out: "Timed out", did_not_run: "Did not run", unknown: "Outcome unknown" }[outcome.result],
    "warning",
  );
}

/** @param {Api.Call} call */
const callRow = ({ command, shell, started, outcome, duration_ms, notes }) =>
  row({
    title: h("code", { title: command }, command),
    detail: facts(
      when(started),
      outcome && duration(duration_ms),
      shell !== "main" && shell,
      outcome?.reason,
      ...notes,
    ),
    aside: outcomeBadge(outcome),
  });

/** Runs a command in a shell of its own, so that the agent's folder and exports stay as they are. @param {string} id */
function commandForm(id) {
  const command = input({ required: true, class: "mono", placeholder: "Run a command", "aria-label": "Command" });
  const answer = h("pre", { class: "answer", tabindex: 0, role: "group", "aria-label": "The command's output" });
  const submit = async () => {
    const call = { command: command.value, shell: "console", timeout_ms: TIMEOUT_MILLIS };
    const { stdout, stderr } = await post(path`launches/${id}/calls`, call);
    fill(answer, stdout + stderr);
    if (command.value === call.command) command.select();
  };
  return body(
    h("div", { class: "inline-form" }, form({ submit, action: "Run", look: { look: undefined } }, command)),
    answer,
  );
}

/**
 * The latest of the agent's calls, open ones included.
 * @param {string} id
 */
export function callsView(id) {
  const [calls, runner] = [h("div", { class: "calls" }), commandForm(id)];
  let asked = 0;
  return {
    element: card({ title: "Agent's calls" }, runner, calls),
    /** @param {number} answered How many the timeline has. @param {boolean} canRun */
    async load(answered, canRun) {
      runner.hidden = !canRun;
      const [turn, after] = [++asked, Math.max(0, answered - SHOWN)];
      const { items } = await get(path`launches/${id}/calls`, { cursor: after || null });
      if (turn !== asked) return;
      update(
        calls,
        items.length ? rows(items.reverse().map(callRow)) : body(muted("No calls yet.")),
        after > 0 && body(muted(`And ${count(after, "earlier call")}.`)),
      );
    },
  };
}
