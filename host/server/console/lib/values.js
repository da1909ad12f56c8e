import { list, patch, path, put } from "./api.js";
import { inEffect } from "./scopes.js";

/** @typedef {{variables: Map<string, Api.Variable>, secrets: Map<string, Api.Secret>}} Stored */

/** The variables and secrets that a scope gets, by name. @param {string} scope @returns {Promise<Stored>} */
export async function storedValues(scope) {
  const [variables, secrets] = await Promise.all([list("variables", { scope }), list("secrets", { scope })]);
  return { variables: inEffect(scope, variables), secrets: inEffect(scope, secrets) };
}

/**
 * @param {string} scope @param {string} name @param {string} value @param {string[]} [hosts]
 * @returns {Promise<{warnings: string[]}>}
 */
export const storeSecret = (scope, name, value, hosts) => put(path`scopes/${scope}/secrets/${name}`, { value, hosts });

/**
 * @param {string} scope @param {{name: string, value: string, sensitive: boolean, hosts?: string[]}[]} variables
 * @returns {Promise<Api.ChangedVariables>}
 */
export const storeVariables = (scope, variables) => patch(path`scopes/${scope}/variables`, { variables });

/** The hosts to store a value with. An empty list would unbind it. @param {{hosts: string[] | null}} [value] */
export const hostsOf = (value) => (value?.hosts?.length ? value.hosts : undefined);

/** @param {{hosts: string[] | null}} [value] */
export const describeHosts = (value) => hostsOf(value) && `sent only to ${value?.hosts?.join(", ")}`;
