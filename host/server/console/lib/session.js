import { get } from "./api.js";

/** @type {Api.Role[]} */
const ROLES = ["view", "launch", "admin"];

/** @type {Api.Token} */
export let me;

export async function identify() {
  me = await get("session");
}

/**
 * Whether to offer a control. The server makes the decision that counts.
 * @param {Api.Role} role
 * @param {string} [scope]
 */
export const may = (role, scope) => ROLES.indexOf(me.role) >= ROLES.indexOf(role) && (!scope || reaches(scope));

/** @param {string} scope */
export const reaches = (scope) => !me.scope || `${scope}/`.startsWith(`${me.scope}/`);
