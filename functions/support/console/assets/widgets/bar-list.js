// Bars that compare groups. They lie sideways, so that each has room for its name and its figure.

import { h } from "../lib/dom.js";
import { formatWithSettings } from "../lib/fields.js";
import { groupName, inDisplayOrder, limitClass } from "./figures.js";
import { cutNote, SERIES_COLOURS, thingLink, withVariables } from "./parts.js";

const MAX_GROUPS = 200;

/**
 * @typedef {import("./figures.js").Figure} Figure
 * @typedef {{figure: Figure, index: number, low: number, high: number}} Bar
 * @typedef {{unit: string, bars: Bar[]}} Lane The bars that share one line.
 */

/**
 * A lane for each figure of a row, or if they are stacked, for each unit.
 * @param {import("./figures.js").Row} row
 * @param {boolean} [stacked]
 */
function lanesOf({ figures }, stacked) {
  /** @type {Lane[]} */
  const lanes = [];
  for (const [index, figure] of figures.entries()) {
    if (!figure || !Number.isFinite(figure.number)) continue;
    const unit = figure.settings.unit ?? "";
    const lane = (stacked && lanes.find((other) => other.unit === unit)) || { unit, bars: [] };
    if (!lane.bars.length) lanes.push(lane);
    const { number } = figure;
    const sameSign = lane.bars.filter((bar) => bar.figure.number < 0 === number < 0);
    const start = totalOf(sameSign);
    lane.bars.push({
      figure,
      index,
      low: start + Math.min(number, 0),
      high: start + Math.max(number, 0),
    });
  }
  return lanes;
}

/** @param {Bar[]} bars */
const totalOf = (bars) => bars.reduce((sum, { figure }) => sum + figure.number, 0);

/**
 * Each unit's lowest and highest value, with zero and the limits between them.
 * @param {Lane[]} lanes
 * @param {import("./figures.js").FigureColumn[]} columns
 */
function scalesByUnit(lanes, columns) {
  /** @type {Map<string, {low: number, high: number}>} */
  const scales = new Map();
  for (const { unit, bars } of lanes) {
    const { low = 0, high = 0 } = scales.get(unit) ?? {};
    const limits = columns[bars[0].index].limitLines().map(({ value }) => value);
    const values = [low, high, ...limits, ...bars.flatMap((bar) => [bar.low, bar.high])];
    scales.set(unit, { low: Math.min(...values), high: Math.max(...values) });
  }
  return scales;
}

/**
 * @param {Lane} lane
 * @param {import("./figures.js").FigureColumn[]} columns
 * @param {{low: number, high: number}} scale
 */
function laneElements({ bars }, columns, scale = { low: 0, high: 0 }) {
  /** @param {number} value */
  const place = (value) => `${((value - scale.low) / (scale.high - scale.low || 1)) * 100}%`;
  const shapes = bars.map(({ figure, index, low, high }) => {
    const colour =
      columns.length > 1 ? `c${index % SERIES_COLOURS}` : `c0 ${limitClass(figure.limit)}`;
    return withVariables(h("i", `bar ${colour}`), { from: place(low), to: place(high) });
  });
  const zero = scale.low < 0 ? [{ value: 0, className: "zero" }] : [];
  const lines = [...zero, ...columns[bars[0].index].limitLines()].map(({ value, className }) =>
    withVariables(h("i", `mark ${className}`), { from: place(value) }),
  );
  const parts = bars
    .map(({ figure, index }) => `${columns[index].name}: ${figure.text}`)
    .join(", ");
  const [{ figure }] = bars;
  return [
    h(
      "div",
      { class: "drawing-lane", role: "img", "aria-label": parts, title: parts },
      shapes,
      lines,
    ),
    h(
      "span",
      "figure",
      bars.length > 1 ? formatWithSettings(totalOf(bars), figure.settings) : figure.text,
    ),
    bars.length > 1 && h("small", "drawing-parts", parts),
  ];
}

/**
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @param {ReturnType<typeof import("./figures.js").readFigures>} figures
 * @param {string} [period] The name of the bucket that the bars are of.
 */
export function barList(widget, host, { columns, rows }, period) {
  const shown = inDisplayOrder(widget, rows).slice(0, MAX_GROUPS);
  const lanes = shown.map((row) => lanesOf(row, widget.stacked));
  const scales = scalesByUnit(lanes.flat(), columns);
  const groups = shown.map((row, index) => {
    const name = groupName(row) || "All together";
    return h(
      "div",
      "drawing-group",
      h("div", { class: "drawing-label", title: name }, thingLink(host, row.thing, name)),
      lanes[index].map((lane) => laneElements(lane, columns, scales.get(lane.unit))),
      !lanes[index].length && h("small", "drawing-parts", "No readings"),
    );
  });
  // A stack has a second line that lists its parts.
  const lineCount = lanes.flat().reduce((count, { bars }) => count + Math.min(bars.length, 2), 0);
  const keys = [
    period && h("span", "", period),
    columns.length > 1 &&
      columns.map(({ name }, index) =>
        h("span", "", h("i", `swatch c${index % SERIES_COLOURS}`), name),
      ),
    columns[0]
      .limitLines()
      .map(({ text, className }) => h("span", className, h("i", "swatch limit"), text)),
  ];
  return [
    h("div", "legend drawing-legend", keys),
    withVariables(h("div", "drawing-groups", groups), { lanes: lineCount }),
    cutNote(shown.length, rows.length),
  ];
}
