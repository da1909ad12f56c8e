// Reads a Runfile, in which each line is `ROLE: COMMAND`. The shapes are those of .sdk/wit/detector.wit.

import { read } from "prestage:plugin/repository@0.1.0";

const NOTHING = { pins: [], services: [], variables: [], remotes: [], warnings: [], removals: [], details: [] };

export const metadata = {
  describe: () => ({
    name: "NAME-OF-PLUGIN",
    version: "0.1.0",
    description: "Say here what the plugin does",
    settings: [],
    globs: ["Runfile"],
  }),
};

export const detect = {
  /** @param {string} goal */
  detect(goal) {
    const [runfile] = read(["Runfile"]);
    if (goal !== "everything" || runfile.tag !== "ok") return { ...NOTHING, projects: [] };
    const commands = runfile.val.split("\n").flatMap((text, index) => {
      const [, role, run] = /^(install|start|test):(.*)/.exec(text) ?? [];
      return role ? [{ role, run: run.trim(), evidence: { file: "Runfile", line: index + 1 } }] : [];
    });
    const project = { dir: ".", ecosystem: "runfile", commands, runtimes: [], evidence: [], details: [] };
    return { ...NOTHING, projects: [project] };
  },
};
