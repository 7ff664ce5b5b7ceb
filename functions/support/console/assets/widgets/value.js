// The `value` widget: one figure with its age and trend, or a grid of several figures.

import { describeRange } from "../lib/calendar.js";
import { h, svg } from "../lib/dom.js";
import { isStale } from "../lib/fields.js";
import { relativeTime } from "../lib/format.js";
import { splitAtGaps } from "../lib/series.js";
import { groupName, hasFigures, inDisplayOrder, limitClass, readFigures } from "./figures.js";
import { gauge } from "./gauge.js";
import { cutNote, noFigures, redraw, withVariables } from "./parts.js";
import { rangeOf, reachesPresent } from "./periods.js";
import { statusBadge } from "./thing-status.js";

const MAX_FIGURES = 200;

/**
 * @typedef {import("./figures.js").Figure} Figure
 * @typedef {import("./figures.js").FigureColumn} FigureColumn
 * @typedef {{label: string, figure?: Figure, column: FigureColumn}} Entry
 */

/**
 * The figure in large type, with a smaller unit.
 * @param {Figure} [figure]
 */
function largeFigure(figure) {
  const text = figure?.text ?? "–";
  const suffix = ` ${figure?.settings.unit}`;
  const hasSuffix = text.endsWith(suffix);
  const number = hasSuffix ? text.slice(0, -suffix.length) : text;
  const element = h(
    "b",
    { class: "drawing-figure", title: text },
    number,
    hasSuffix && h("span", "", suffix),
  );
  return withVariables(element, {
    characters: number.length + (hasSuffix ? suffix.length * 0.6 : 0),
  });
}

/**
 * A small line of the figure's course over the range.
 * @param {WidgetReply} reply
 */
function trendLine({ trend = [] }) {
  const points = trend.flatMap(({ timestamp, value }) =>
    typeof value === "number"
      ? { time: Date.parse(timestamp), mean: value, min: value, max: value, count: 1 }
      : [],
  );
  if (points.length < 2) return null;
  const start = points[0].time;
  const length = points[points.length - 1].time - start;
  const low = Math.min(...points.map(({ mean }) => mean));
  const spread = Math.max(...points.map(({ mean }) => mean)) - low;
  // Rounding errors in a constant figure must not look like movement.
  const isFlat = spread <= Math.abs(low) * 1e-9;
  const shapes = splitAtGaps(points, length / trend.length).map((segment) => {
    const xs = segment.map(({ time }) => ((time - start) / length) * 100);
    const ys = segment.map(({ mean }) => (isFlat ? 50 : 85 - ((mean - low) / spread) * 75));
    const d = `M${xs.map((x, index) => `${x} ${ys[index]}`).join("L")}h0`;
    return [svg("path", { class: "area", d: `${d}V100H${xs[0]}Z` }), svg("path", { d })];
  });
  const props = { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" };
  return svg("svg", { class: "drawing-trend", ...props }, shapes);
}

/**
 * How old a figure is. A figure of a past range has no age, so it names the range.
 * @param {Entry} entry
 * @param {WidgetReply} reply
 * @returns {Child}
 */
function ageNote({ figure, column }, reply) {
  const zone = reply.timezone;
  if (!figure) return h("small", "", "No readings");
  if (figure.timestamp) {
    return [
      figure.isOld && statusBadge("stale"),
      h("small", "", relativeTime(figure.timestamp, zone)),
    ];
  }
  if (!reachesPresent(reply)) return h("small", "", describeRange(rangeOf(reply), zone));
  // `latest_at` is of all figures together, so it says nothing about one of several.
  if (!reply.latest_at || reply.items.length > 1) return null;
  return [
    isStale(reply.latest_at, { hold: column.source.hold ?? undefined }) && statusBadge("stale"),
    h("small", "", "Last reading ", relativeTime(reply.latest_at, zone)),
  ];
}

/**
 * @param {Entry} entry
 * @param {Widget} widget
 * @param {WidgetReply} reply
 * @param {boolean} isAlone
 */
function entryElement(entry, widget, reply, isAlone) {
  const { label, figure, column } = entry;
  const limit = figure?.limit;
  const dial =
    widget.gauge && figure && Number.isFinite(figure.number) && gauge(figure, column, widget.gauge);
  return h(
    "div",
    `drawing-value ${limitClass(limit)} ${!figure || figure.isOld ? "old" : ""}`,
    label && h("span", { class: "drawing-label", title: label }, label),
    dial || largeFigure(figure),
    h(
      "div",
      "badges",
      limit && h("span", "badge", column.describeLimit(limit)),
      ageNote(entry, reply),
    ),
    isAlone && !dial && trendLine(reply),
  );
}

/**
 * @param {Widget} widget
 * @returns {WidgetView<JsonObject>}
 */
export function create(widget) {
  const element = h("div", "drawing-scroll");
  /** @param {WidgetReply<JsonObject>} reply */
  function update(reply) {
    const { columns, rows } = readFigures(widget, reply);
    if (!hasFigures(rows)) return redraw(element, noFigures(widget, reply));
    // The one figure of a ranking means little without its group's name.
    const namesGroups = Boolean(rows.length > 1 || widget.top || widget.bottom);
    const entries = inDisplayOrder(widget, rows).flatMap((row) =>
      columns.flatMap((column, index) => {
        const figure = row.figures[index];
        // Among several things and fields, a thing need not have every field.
        if (!figure && rows.length > 1 && columns.length > 1) return [];
        const parts = [namesGroups && groupName(row), columns.length > 1 && column.name];
        return { label: parts.filter(Boolean).join(" · "), figure, column };
      }),
    );
    const isAlone = rows.length === 1 && columns.length === 1;
    const shown = entries
      .slice(0, MAX_FIGURES)
      .map((entry) => entryElement(entry, widget, reply, isAlone));
    const className = `drawing-values ${isAlone ? "alone" : "several"} ${widget.gauge ? "dials" : ""}`;
    redraw(element, h("div", className, shown), cutNote(shown.length, entries.length));
  }
  return { element, update };
}
