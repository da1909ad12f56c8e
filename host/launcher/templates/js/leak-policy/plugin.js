// Hides keys that begin with a prefix. The shapes are those of .sdk/wit/leak-policy.wit.

import { setting } from "prestage:plugin/host@0.1.0";

export const metadata = {
  describe: () => ({
    name: "NAME-OF-PLUGIN",
    version: "0.1.0",
    description: "Say here what the plugin does",
    settings: [{ name: "prefix", description: "How the keys begin", defaultValue: "acme_" }],
    globs: [],
  }),
};

export const policy = {
  wants() {
    const triggers = [{ tag: "needle", val: { text: setting("prefix"), following: 0 } }];
    return { output: triggers, handOver: triggers, files: [setting("prefix")] };
  },

  /** @param {unknown} _place @param {string} lines */
  find(_place, lines) {
    const key = new RegExp(setting("prefix").replace(/\W/g, "\\$&") + "[A-Za-z0-9]{16,}", "g");
    return lines
      .split("\n")
      .flatMap((whole, line) => [...whole.matchAll(key)].map(([text]) => ({ line, text, kind: "company-key" })));
  },

  /** @param {{tag: string}} place @param {{kind: string}[]} findings */
  judge(place, findings) {
    const verdict = place.tag === "output" ? "redact" : "refuse";
    return findings.map(({ kind }) => (kind === "company-key" ? verdict : "allow"));
  },
};
