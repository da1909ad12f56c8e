import { list } from "./api.js";

/** @param {string} scope */
export const levelOf = (scope) => ["Organization", "Workspace", "Project"][scope.split("/").length - 1];
/** @param {string} scope */
export const isProject = (scope) => levelOf(scope) === "Project";
/** @param {string} scope */
export const nameOf = (scope) => scope.slice(scope.lastIndexOf("/") + 1);

/**
 * A scope and those above it, narrowest first.
 * @param {string} scope
 */
export const chain = (scope) =>
  scope.split("/").map((_, index, levels) => levels.slice(0, levels.length - index).join("/"));

/**
 * What a project gets of things kept at several levels: of each name, the narrowest.
 * @template {{name: string, scope: string}} Kept
 * @param {string} scope
 * @param {Kept[]} kept
 */
export function inEffect(scope, kept) {
  const widestFirst = chain(scope).reverse();
  return new Map(widestFirst.flatMap((level) => kept.filter((it) => it.scope === level).map((it) => [it.name, it])));
}

/** @returns {Promise<Api.Project[]>} */
export const listProjects = () => list("projects");

/** @returns {Promise<string[]>} */
export const listScopes = async () => (await list("scopes")).map((it) => it.scope);

/** @param {Api.Project} project */
export const repositoryOf = ({ repositories: [url] }) => (url ? { url } : null);

/** The profiles that a launch in this scope may name, narrowest first. @param {string} scope @param {Api.Profile[]} profiles */
export const usableProfiles = (scope, profiles) =>
  chain(scope).flatMap((level) => profiles.filter((it) => it.scope === level && !it.archived));
