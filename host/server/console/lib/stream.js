import { Problem, noticeSignOut, request, url } from "./api.js";

const RETRY_MILLIS = 2000;
const CUT = new Problem({ detail: "the connection to the server was lost", hint: "trying again" });
const PASSING = ["http.limit", "http.rate", "store.unreachable"];

/**
 * @typedef {object} Following
 * @property {import("./api.js").Query} [query]
 * @property {AbortSignal} signal
 * @property {Record<string, (data: any) => void>} events What to do with each kind of event.
 * @property {(problem: Problem | null, isFinal?: boolean) => void} onTrouble Told why it stopped, and of its return.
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
  /** @type {number | undefined} */
  let retry;

  const address = () => url(route, { ...query, last_event_id: lastId || null });

  function disconnect() {
    source?.close();
    clearTimeout(retry);
  }

  /** @param {Problem} problem */
  function fail(problem) {
    disconnect();
    if (signal.aborted) return;
    // A failure with no code is the network's. Before the first event, any other may be the launch's own refusal.
    const { code, status = 0 } = problem;
    isOver ||= !!code && !PASSING.includes(code) && !(lastId && status >= 500);
    retry = setTimeout(connect, RETRY_MILLIS);
    onTrouble(problem, isOver);
  }

  /** An `EventSource` does not say why it was refused, so this makes its request again. */
  const askWhy = () =>
    request(address(), { signal })
      .then((response) => response.body?.cancel().then(() => CUT) ?? CUT)
      .catch((problem) => (problem instanceof Problem && problem.code ? problem : CUT));

  function connect() {
    disconnect();
    if (isOver || signal.aborted || document.hidden) return;
    const opened = (source = new EventSource(address()));
    /** @param {string} name @param {(data: any) => void} handle */
    const on = (name, handle) =>
      opened.addEventListener(name, (event) => {
        lastId = event.lastEventId || lastId;
        handle(JSON.parse(event.data));
      });
    for (const [name, handle] of Object.entries(events)) on(name, handle);
    on("end", () => {
      isOver = true;
      disconnect();
    });
    on("problem", (said) => {
      fail(new Problem(said));
      noticeSignOut(said);
    });
    opened.onopen = () => onTrouble(null);
    opened.onerror = async () => {
      const wasRefused = opened.readyState === EventSource.CLOSED;
      opened.close();
      const problem = wasRefused ? await askWhy() : CUT;
      if (source === opened) fail(problem);
    };
  }

  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", disconnect);
  connect();
}
