// The dial of a `value` widget.

import { svg } from "../lib/dom.js";
import { formatNumber } from "../lib/format.js";
import { limitClass } from "./figures.js";

// These lengths are in the units of the SVG's view box.
const VALUE_RADIUS = 84;
const LIMIT_RADIUS = 97;
const TEXT_WIDTH = 210;
const MAX_FONT_SIZE = 30;

/**
 * A part of the half circle.
 * @param {number} from The start, from 0 at the left to 1 at the right.
 * @param {number} to
 * @param {number} radius
 * @param {string} className
 */
function arc(from, to, radius, className) {
  /** @param {number} share */
  const point = (share) =>
    `${-radius * Math.cos(share * Math.PI)} ${-radius * Math.sin(share * Math.PI)}`;
  const d = `M${point(from)}A${radius} ${radius} 0 0 1 ${point(to)}`;
  return svg("path", { class: className, d });
}

/**
 * A value beyond an end of the dial stops there, and its text stays exact.
 * @param {import("./figures.js").Figure} figure
 * @param {import("./figures.js").FigureColumn} column
 * @param {{min: number, max: number}} ends
 */
export function gauge({ number, text }, { limits, divisor }, { min, max }) {
  /** @param {number} value */
  const shareOf = (value) => Math.min(Math.max((value - min) / (max - min), 0), 1);
  // The first limit that a value passes wins, so it is drawn last.
  const zones = [...limits].reverse().map((limit) => {
    const from = shareOf(limit.above ?? min);
    const to = shareOf(limit.below ?? max);
    return from < to && arc(from, to, LIMIT_RADIUS, `zone ${limitClass(limit)}`);
  });
  const fontSize = Math.min(MAX_FONT_SIZE, TEXT_WIDTH / text.length);
  return svg(
    "svg",
    { class: "drawing-gauge", viewBox: "-110 -101 220 125", role: "img", "aria-label": text },
    arc(0, 1, VALUE_RADIUS, "track"),
    arc(0, shareOf(number * divisor), VALUE_RADIUS, "level"),
    zones,
    svg("text", { class: "reading", y: -6, "font-size": fontSize }, text),
    svg("text", { x: -VALUE_RADIUS, y: 21 }, formatNumber(min / divisor)),
    svg("text", { x: VALUE_RADIUS, y: 21 }, formatNumber(max / divisor)),
  );
}
