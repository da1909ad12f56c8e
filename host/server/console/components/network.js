import { h } from "../lib/dom.js";
import { linesOf } from "../lib/format.js";
import { field, pair, select, textarea } from "./forms.js";
import { notice } from "./notices.js";

/** @param {string} phase @param {Api.Access} access */
function phaseFields(phase, access) {
  const mode = select(
    [
      ["open", "Open"],
      ["allowlist", "Only listed hosts"],
      ["none", "No network"],
    ],
    access.mode,
  );
  const allow = textarea(access.allow?.join("\n") ?? "", { class: "mono", rows: 4, placeholder: "npm\n*.example.com" });
  const entries = field(
    `Hosts for ${phase}`,
    allow,
    "One a line: a host, a wildcard, an address, or a preset such as npm.",
  );
  const arrange = () => (entries.hidden = mode.value !== "allowlist");
  mode.onchange = arrange;
  arrange();
  return {
    element: h("div", { class: "stack" }, field(`Network for ${phase}`, mode), entries),
    value: () => ({ mode: mode.value, allow: entries.hidden ? [] : linesOf(allow.value) }),
  };
}

/** @param {Api.Access} access */
const describe = ({ mode, allow }) => (mode === "allowlist" ? `only ${allow?.join(", ")}` : mode);

/** @param {Api.Ceiling} ceiling */
const ceilingNotice = ({ scope, network }) =>
  notice(
    "info",
    `${scope} sets a ceiling, which no profile can widen`,
    `Setup: ${describe(network.setup)}.`,
    `The agent: ${describe(network.agent)}.`,
  );

/** Edits where setup and the agent may connect. @param {Api.Network} network @param {Api.Ceiling[]} ceilings */
export function networkFields(network, ceilings) {
  const [setup, agent] = [phaseFields("setup", network.setup), phaseFields("the agent", network.agent)];
  return {
    content: [pair(setup.element, agent.element), ...ceilings.map(ceilingNotice)],
    value: () => ({ setup: setup.value(), agent: agent.value() }),
  };
}
