import { code, linesOf } from "../lib/format.js";
import { body, card, muted } from "./blocks.js";
import { scriptEditor } from "./editor.js";
import { checkbox, field, input, labelled, pair, radios, textarea } from "./forms.js";
import { networkFields } from "./network.js";
import { secretRefs } from "./secret-refs.js";

const MOST_SECONDS = 3600;

/** What the server calls each setting that has to be taken away before it can be given anew. */
const REPLACED = ["secrets", "start", "snapshot", "watch", "image", "allow_paths"];

/** @type {Api.ProfileSettings} */
export const BLANK = {
  script: "#!/usr/bin/env bash\nset -euo pipefail\n\n",
  secrets: [],
  timeout: { secs: 300, nanos: 0 },
  on_failure: "continue",
  allow_paths: [],
  start: null,
  snapshot: false,
  watch: [],
  image: null,
  network: { setup: { mode: "open" }, agent: { mode: "open" } },
};

/**
 * The fields of a profile's settings.
 * @param {Api.ProfileSettings} settings
 * @param {Map<string, Api.Secret>} stored
 * @param {Api.Ceiling[]} ceilings
 * @param {string} scope
 */
export function profileFields(settings, stored, ceilings, scope) {
  const script = scriptEditor("Script", settings.script, { required: true });
  const start = scriptEditor("Start script", settings.start ?? "");
  const [secrets, network] = [secretRefs(settings.secrets, stored, scope), networkFields(settings.network, ceilings)];
  const failure = radios(
    "If setup fails",
    [
      ["continue", "Start the agent anyway", "The launch carries a warning."],
      ["fail", "Stop the launch", "The agent never starts."],
    ],
    settings.on_failure,
  );
  const seconds = Math.ceil(settings.timeout.secs + settings.timeout.nanos / 1e9);
  const timeout = input({ type: "number", required: true, min: 1, max: MOST_SECONDS, value: seconds });
  const [snapshot, image] = [
    checkbox(settings.snapshot),
    input({ value: settings.image, placeholder: "The default image" }),
  ];
  const [watch, allowed] = [settings.watch, settings.allow_paths].map((globs) =>
    textarea(globs.join("\n"), { class: "mono" }),
  );
  const watchField = field(
    "Watched files",
    watch,
    "One glob a line. With none, any change to the repository makes a new snapshot.",
  );
  const arrange = () => (watchField.hidden = !snapshot.checked);
  snapshot.onchange = arrange;
  arrange();

  /** @returns {Record<string, unknown>} */
  const read = () => ({
    script: script.value(),
    secrets: secrets.value(),
    on_failure: failure.value(),
    timeout: { secs: timeout.valueAsNumber, nanos: 0 },
    network: network.value(),
    start: start.value().trim() ? start.value() : null,
    snapshot: snapshot.checked,
    watch: snapshot.checked ? linesOf(watch.value) : [],
    image: image.value.trim() || null,
    allow_paths: linesOf(allowed.value),
  });
  const before = read();
  const edited = () =>
    Object.entries(read()).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]));

  return {
    script,
    cards: [
      card(
        { title: "Secrets", about: "The scripts get these as variables. The agent never does." },
        body(...secrets.content),
      ),
      card(
        { title: "Failure and timeout" },
        body(
          pair(
            failure.element,
            field("Timeout in seconds", timeout, "Up to an hour. Running out of time counts as a failure."),
          ),
        ),
      ),
      card({ title: "Network" }, body(network.content)),
      card(
        { title: "Warm starts" },
        body(
          labelled(snapshot, "Keep a snapshot", "Later launches start from the files that setup made."),
          watchField,
          muted("The start script runs on every launch, warm or cold. Start services here."),
          start.element,
        ),
      ),
      card(
        { title: "Image and files" },
        body(
          pair(
            field("Image", image),
            field("Files that may hold a secret", allowed, ["One glob a line, such as ", code("~/.npmrc"), "."]),
          ),
        ),
      ),
    ],
    isEdited: () => edited().length > 0,
    /** Only what was edited is sent, so every other setting stays as it is, whether or not it has a field here. */
    changes: () => ({
      ...Object.fromEntries(edited()),
      unset: edited()
        .map(([name]) => name)
        .filter((name) => REPLACED.includes(name)),
    }),
  };
}
