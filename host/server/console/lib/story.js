/** @import { Tone } from "../components/blocks.js" */

/**
 * @typedef {object} Entry A row of the timeline.
 * @property {string} text
 * @property {number} start
 * @property {number} [end] Nothing for a moment, and for a step under way.
 * @property {Tone} [tone]
 * @property {boolean} [isStep]
 */

const MOST_ENTRIES = 500;

/** @type {Record<string, Tone>} */
const TONES = {
  ready: "good",
  failed: "bad",
  warning: "warning",
  plugin_failed: "warning",
  credential_found: "warning",
  connection_blocked: "warning",
};

/** One way from nothing, or from a stop, to ready. */
class Attempt {
  /** @type {Entry[]} */
  entries = [];
  omitted = 0;
  /** @type {Entry | undefined} */
  step;
  /** @type {string | undefined} */
  failedStep;
  /** @type {Api.Event[]} */
  diagnoses = [];
  /** What is under way, in words. */
  doing = "Preparing the sandbox";
  /** @type {Api.Event | undefined} */
  progress;
  /** @type {number | undefined} */
  readyMillis;
  isOver = false;

  /** @param {number} start */
  constructor(start) {
    this.start = start;
  }

  /** @param {Entry} entry */
  note(entry) {
    this.entries.push(entry);
    if (this.entries.length <= MOST_ENTRIES) return;
    this.entries.splice(MOST_ENTRIES / 2, 1);
    this.omitted++;
  }
}

/** A launch's events, folded into what its page shows. */
export class Story {
  /** @type {Attempt[]} */
  attempts = [];
  /** @type {Api.Event | undefined} */
  handOver;
  calls = 0;

  get latest() {
    return this.attempts.at(-1);
  }

  /** @param {Api.Event} event */
  add(event) {
    const [time, { kind }] = [Date.parse(event.time), event];
    if (!this.latest || kind === "restarting" || kind === "resumed") this.attempts.push(new Attempt(time));
    const attempt = /** @type {Attempt} */ (this.latest);
    switch (kind) {
      case "call_finished":
        this.calls++;
        return;
      case "progress":
        attempt.progress = event;
        return;
      case "step_started":
        [attempt.doing, attempt.progress] = [event.name, undefined];
        return attempt.note((attempt.step = { text: event.name, start: time, tone: "busy", isStep: true }));
      case "step_finished":
        if (attempt.step) {
          attempt.step.end = attempt.step.start + event.duration_ms;
          attempt.step.tone = event.ok ? "good" : "bad";
        }
        if (!event.ok) attempt.failedStep = event.name;
        attempt.step = undefined;
        return;
      case "setup_started":
        attempt.doing = `Running the ${event.script} script`;
        break;
      case "setup_finished":
        [attempt.doing, attempt.progress] = ["Handing over", undefined];
        break;
      case "snapshot_awaited":
        attempt.doing = event.text;
        break;
      case "diagnosis":
        // The warning or the failure that follows says it too.
        attempt.diagnoses.push(event);
        return;
      case "handed_over":
        this.handOver = event;
        break;
      case "ready":
        [attempt.readyMillis, attempt.isOver] = [event.duration_ms, true];
        break;
      case "failed":
      case "stopped":
      case "removed":
        // A step whose end was never seen is not said to have succeeded.
        if (attempt.step) Object.assign(attempt.step, { end: time, tone: "warning" });
        [attempt.step, attempt.isOver] = [undefined, true];
    }
    attempt.note({ text: event.text, start: time, tone: TONES[kind] });
  }
}
