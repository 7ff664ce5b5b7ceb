// The icons.

import { svg } from "./dom.js";

/** The SVG path of each icon, on a grid of 24 by 24. */
const ICONS = {
  dashboards: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  move: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  remove: "M6 6l12 12M18 6 6 18",
  things: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  analysis: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  alerts: "M6 16v-5a6 6 0 0 1 12 0v5l2 2H4zM10 21h4",
  rules: "M4 7h9M17 7h3M4 17h3M11 17h9M13 5h4v4h-4zM7 15h4v4H7z",
  profiles: "M3 4h8l10 10-7 7L3 11zM7.5 8h.01",
  channels: "M21 3 3 10l7 4 4 7zM10 14l11-11",
  members:
    "M9 11a4 4 0 1 0 0-8 4 4 0 0 0 0 8zM2 21a7 7 0 0 1 14 0M16 4a4 4 0 0 1 0 7M22 21a7 7 0 0 0-4-6",
  keys: "M8 20a4 4 0 1 0 0-8 4 4 0 0 0 0 8zM11 13l9-9M16 8l3 3",
  audit: "M6 3h12v18H6zM9 8h6M9 12h6M9 16h4",
  usage: "M11 5a8 8 0 1 0 8 8h-8zM15 3v6h6a6 6 0 0 0-6-6z",
  settings: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM12 15a3 3 0 1 0 0-6 3 3 0 0 0 0 6z",
  domains: "M12 3l9 5-9 5-9-5zM3 13l9 5 9-5",
  account: "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8zM4 21a8 8 0 0 1 16 0",
  api: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  danger: "M12 4l9.5 16h-19zM12 10v4M12 17h.01",
  clock: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18zM12 7v5l3 2",
  unknown: "M8.5 8.5a3.5 3.5 0 1 1 5.5 2.9c-1.2.8-2 1.5-2 3.1M12 19h.01",
  disabled: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18zM6 6l12 12",
  place: "M12 21c-4-4-7-7-7-11a7 7 0 0 1 14 0c0 4-3 7-7 11zM12 10h.01",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5M12 12h.01",
  menu: "M4 6h16M4 12h16M4 18h16",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  signOut: "M10 4H5v16h5M15 8l4 4-4 4M9 12h10",
};

/** @typedef {keyof typeof ICONS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const path = svg("path", { d: ICONS[name] });
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, path);
}
