const CSRF = "prestage.csrf";

/** A failure with its cause and the way out. */
export class Problem extends Error {
  /** @param {{detail: string, code?: string, hint?: string | null, status?: number}} problem */
  constructor({ detail, code, hint, status }) {
    super(detail);
    this.code = code;
    this.hint = hint;
    this.status = status;
  }
}

/**
 * A path under /v1/ in which each value is one segment, whatever it holds.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export function path(parts, ...values) {
  const dots = values.find((value) => /^\.{0,2}$/.test(value));
  if (dots !== undefined)
    throw new Problem({ detail: `a browser cannot send the name "${dots}"`, hint: "use another" });
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value.replaceAll("/", ":"))));
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @param {string} route @param {Query} query */
export function url(route, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]]));
  return `/v1/${route}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** A request that was refused for its session leads to the sign-in page. @param {Problem} problem */
export function noticeSignOut({ status, code }) {
  if (status === 401 || code === "http.csrf") dispatchEvent(new Event("signedout"));
}

/** Gives an answer that is a success, and throws any other. @param {string} address @param {RequestInit} options */
export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Problem({ detail: "the server did not answer", hint: "check that `prestage serve` is running" });
  });
  if (response.ok) return response;
  const said = await response.json().catch(() => ({ detail: `the server answered with status ${response.status}` }));
  const problem = new Problem({ ...said, status: response.status });
  const isSigningIn = options.method === "POST" && address === url("session");
  if (!isSigningIn) noticeSignOut(problem);
  throw problem;
}

/** @param {string} method @param {string} address @param {unknown} [body] @returns {Promise<any>} */
async function send(method, address, body) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": localStorage.getItem(CSRF) ?? "" };
  const response = await request(address, { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

/** @param {string} route @param {Query} [query] */
export const get = (route, query) => send("GET", url(route, query));
/** @param {string} route @param {Query} [query] */
export const remove = (route, query) => send("DELETE", url(route, query));
/** @param {string} route @param {object} body */
export const post = (route, body = {}) => send("POST", url(route), body);
/** @param {string} route @param {object} body */
export const put = (route, body) => send("PUT", url(route), body);
/** @param {string} route @param {object} body */
export const patch = (route, body) => send("PATCH", url(route), body);

/**
 * Every page of a list.
 * @param {string} route
 * @param {Query} [query]
 * @returns {Promise<any[]>}
 */
export async function list(route, query) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(route, { ...query, limit: 1000, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** @param {string} token */
export async function openSession(token) {
  localStorage.setItem(CSRF, (await post("session", { token })).csrf);
}

export const hasSession = () => localStorage.getItem(CSRF) !== null;
export const forgetSession = () => localStorage.removeItem(CSRF);
