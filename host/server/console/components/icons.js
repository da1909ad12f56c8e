const SVG = "http://www.w3.org/2000/svg";
const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18z";

/** Outlines on a grid of 24. */
const OUTLINES = {
  play: "M7 4.5v15l12-7.5z",
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5l8-4.5M12 12v9",
  folder: "M3 7q0-2 2-2h4l2 2.5h8q2 0 2 2V17q0 2-2 2H5q-2 0-2-2z",
  bolt: "M13 3L5 13.5h6L10.5 21L19 10.5h-6z",
  layers: "M12 4l9 4.5l-9 4.5l-9-4.5zM3 12.5l9 4.5l9-4.5M3 16.5l9 4.5l9-4.5",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  key: "M8 11a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM11.5 12.5L20 4M16.5 7.5l3 3",
  list: "M9 6h11M9 12h11M9 18h11M4.5 6h.01M4.5 12h.01M4.5 18h.01",
  sliders: "M4 7h9M19 7h1M4 17h1M11 17h9M16 4.5v5M8 14.5v5",
  script: "M5 8l4 4l-4 4M12 17h7",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
  plus: "M12 5v14M5 12h14",
  cross: "M6 6l12 12M18 6L6 18",
  menu: "M4 7h16M4 12h16M4 17h16",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7.5 11l4.5 4.5l4.5-4.5M5 20h14",
  restart: "M4.5 13a7.5 7.5 0 1 0 2-6L4 9.5M4 4.5v5h5",
  stop: "M6.5 6.5h11v11h-11z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4l-4 4",
  contrast: `${RING}M12 3v18M12 8h7.5M12 12h9M12 16h7.5`,
  good: `${RING}M8 12.5l3 3l5-6`,
  info: `${RING}M12 11v5M12 8h.01`,
  bad: `${RING}M9 9l6 6M15 9l-6 6`,
  warning: "M12 4l9.5 16h-19zM12 10.5v4M12 17.2h.01",
  busy: "M12 3a9 9 0 1 1-9 9",
};

/** @typedef {keyof typeof OUTLINES} Icon */

/** @param {Icon} name */
export function icon(name) {
  const [svg, path] = [document.createElementNS(SVG, "svg"), document.createElementNS(SVG, "path")];
  path.setAttribute("d", OUTLINES[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.append(path);
  return svg;
}
