import { code, facts, sentence } from "../lib/format.js";
import { body, card, muted, row, rows } from "./blocks.js";
import { linkButton } from "./buttons.js";
import { notice } from "./notices.js";

/** @param {Api.Scan} scan @param {string | false} editAt Where the commands that launches run are edited. */
export function findings({ projects, services, pins, warnings }, editAt) {
  /** @param {string} title @param {import("../lib/dom.js").Child} detail */
  const item = (title, detail) =>
    row({ title, detail, aside: editAt && linkButton("Edit", editAt, { look: "quiet", name: `Edit ${title}` }) });
  const commands = projects.flatMap((project) =>
    /** @type {const} */ (["install", "build", "migrate", "start", "test"]).flatMap((step) => {
      const [command, place] = [project[step], project.dir === "." ? "" : ` in ${project.dir}`];
      return command
        ? item(
            `${step[0].toUpperCase()}${step.slice(1)}${place}`,
            facts(code(command), step === "start" && project.url),
          )
        : [];
    }),
  );
  const items = [
    ...pins.map(({ tool, version, file, line }) =>
      row({ title: `${tool} ${version}`, detail: `Pinned in ${file}:${line}` }),
    ),
    ...commands,
    ...services.map(({ name, image, ports, file, line }) =>
      item(
        `Service ${name}`,
        facts(image && code(image), ports.length > 0 && `port ${ports.join(", ")}`, `${file}:${line}`),
      ),
    ),
  ];
  return [
    card(
      {
        title: "Commands and services",
        about: "What the scan found in the repository. Launches run what the profile says.",
      },
      items.length ? rows(items) : body(muted("The scan found nothing to run.")),
    ),
    ...warnings.map(({ message, file, line }) => notice("warning", sentence(message), file && `${file}:${line}`)),
  ];
}
