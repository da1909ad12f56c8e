// Starts a step at each Gradle task. The shapes are those of .sdk/wit/output-parser.wit.

export const metadata = {
  describe: () => ({
    name: "NAME-OF-PLUGIN",
    version: "0.1.0",
    description: "Say here what the plugin does",
    settings: [],
    globs: [],
  }),
};

export const parser = {
  wants: () => ({ output: [{ tag: "needle", val: { text: "> Task :", following: 0 } }], failure: false }),

  /** @param {string} lines */
  parse: (lines) =>
    lines.split("\n").flatMap((text, line) => {
      const task = /^> Task :(\S+)/.exec(text);
      return task ? [{ line, event: { tag: "step", val: task[1] } }] : [];
    }),

  finish: () => [],
};
