// Knows Bazel. At the root of a repository that uses it, its commands replace what the bundled detectors guessed.

import { read } from "prestage:plugin/repository@0.1.0";

export const metadata = {
  describe: () => ({
    name: "bazel",
    version: "0.1.0",
    description: "Builds and tests a repository with Bazel",
    settings: [],
    globs: ["MODULE.bazel"],
  }),
};

/** `--test_env=NAME` with no value passes the caller's own variable on. @param {string} bazelrc */
function variablesOf(bazelrc) {
  return bazelrc.split("\n").flatMap((text, index) =>
    [...text.replace(/#.*/, "").matchAll(/--test_env=(\w+)(?!\S)/g)].map(([, name]) => ({
      name,
      kind: "bazel",
      supply: "person",
      evidence: { file: ".bazelrc", line: index + 1 },
      details: [],
    })),
  );
}

export const detect = {
  /** @param {string} goal @param {{projects: {dir: string, ecosystem: string}[]}} earlier */
  detect(goal, earlier) {
    const none = { projects: [], pins: [], services: [], variables: [], remotes: [], warnings: [], details: [] };
    if (goal !== "everything") return { ...none, removals: [] };

    const [bazelrc] = read([".bazelrc"]);
    const evidence = { file: "MODULE.bazel", line: 1 };
    const commands = [
      { role: "install", run: "bazel fetch //...", evidence },
      { role: "test", run: "bazel test //...", evidence },
    ];
    const replaced = earlier.projects.filter(({ dir }) => dir === ".");
    console.log(`replacing ${replaced.length} earlier projects`);
    return {
      ...none,
      projects: [{ dir: ".", ecosystem: "bazel", commands, runtimes: [], evidence: [], details: [] }],
      variables: bazelrc.tag === "ok" ? variablesOf(bazelrc.val) : [],
      removals: replaced.map(({ dir, ecosystem }) => ({ tag: "project", val: [dir, ecosystem] })),
    };
  },
};
