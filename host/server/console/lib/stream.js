import { Problem, get, url } from "./api.js";

const RETRY_MILLIS = 2000;

/**
 * @typedef {object} Following
 * @property {import("./api.js").Query} [query]
 * @property {AbortSignal} signal
 * @property {Record<string, (data: any) => void>} events What to do with each kind of event.
 * @property {(problem: Problem | null) => void} onTrouble Told of a refusal or a lost connection, and of its return.
 */

/**
 * Follows a stream of server-sent events, and resumes it where it was cut. A tab out of view gives its connection
 * back, since a browser allows a host only six.
 * @param {string} route
 * @param {Following} following
 */
export function follow(route, { query, signal, events, onTrouble }) {
  /** @type {EventSource | undefined} */
  let source;
  let [lastId, isOver] = ["", false];

  function connect() {
    source?.close();
    if (isOver || signal.aborted || document.hidden) return;
    const opened = (source = new EventSource(url(route, { ...query, last_event_id: lastId || null })));
    /** @param {string} name @param {(data: any) => void} handle */
    const on = (name, handle) =>
      opened.addEventListener(name, (event) => {
        lastId = event.lastEventId || lastId;
        handle(JSON.parse(event.data));
      });
    const finish = () => {
      isOver = true;
      opened.close();
    };
    for (const [name, handle] of Object.entries(events)) on(name, handle);
    on("end", finish);
    on("problem", (problem) => {
      finish();
      onTrouble(new Problem(problem));
    });
    opened.onopen = () => onTrouble(null);
    opened.onerror = () => {
      opened.close();
      onTrouble(
        new Problem({ code: "stream.cut", detail: "the connection to the server was lost", hint: "trying again" }),
      );
      // A stream does not say why it was refused. If the session has ended, this leads to the sign-in page.
      const askWhy = () => get("session").catch(() => {});
      setTimeout(() => signal.aborted || askWhy().then(connect), RETRY_MILLIS);
    };
  }

  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", () => source?.close());
  connect();
}
