/** @param {string[]} segments */
const to = (...segments) => `#/${segments.map((it) => it.replaceAll("/", ":")).join("/")}`;

/** Where each page is. A scope is one segment, written `acme:web:shop`. */
export const links = {
  launcher: (scope = "") => (scope ? to("launch", scope) : to()),
  launch: (/** @type {string} */ id) => to("launches", id),
  project: (/** @type {string} */ scope, tab = "environment") => to("projects", scope, tab),
  setupRun: (/** @type {string} */ id) => to("setups", id),
  settings: (/** @type {string} */ scope, tab = "profiles") => to("settings", scope, tab),
  profile: (/** @type {{scope: string, name: string}} */ { scope, name }) => to("settings", scope, "profiles", name),
};
