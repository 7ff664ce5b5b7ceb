// Which properties each kind of widget takes. The API refuses any other.

import { needsThreshold } from "../lib/functions.js";
import { showsLatest, usesRange } from "./kinds.js";

const COMMON = ["id", "kind", "title", "layout"];
const SELECTION = ["things", "labels", "except", "ignore_variables"];
const DISPLAY = [...SELECTION, "fields", "unit", "decimals", "limits"];
const AGGREGATION = [
  ...["every", "by", "offset", "during", "top", "bottom", "threshold"],
  ...["fill", "interpolation", "hold", "counter", "max_rate"],
];
const FIGURES = [...DISPLAY, ...AGGREGATION, "fn", "range"];
const FORMULA = [...FIGURES, "queries", "formula"];

/** @type {Record<WidgetKind, string[]>} */
const PROPERTIES = {
  value: [...FORMULA, "gauge"],
  line: FIGURES,
  bar: [...FORMULA, "stacked"],
  table: [...FORMULA, "columns", "totals"],
  status: DISPLAY,
  map: [...DISPLAY, "range", "position", "tracks"],
  alerts: SELECTION,
  text: ["text"],
  control: [...SELECTION, "control"],
};
const UNUSED_BY_INPUT = {
  switch: ["min", "max", "step"],
  slider: ["on", "off"],
  button: ["off", "min", "max", "step"],
};

/**
 * @param {Widget} widget
 * @param {string} property
 */
export const takes = ({ kind }, property) => PROPERTIES[kind].includes(property);

/**
 * @param {object} target
 * @param {string[]} names
 */
export function removeProperties(target, names) {
  for (const name of names) Reflect.deleteProperty(target, name);
}

/**
 * Removes what a change of the kind or of the figure has left without effect, and adds what the
 * kind requires.
 * @param {Widget} widget
 */
export function tidy(widget) {
  if (widget.columns && widget.kind !== "table") {
    const { formula, unit, decimals } = widget.columns[widget.columns.length - 1];
    Object.assign(widget, { formula, unit, decimals });
  }
  if (widget.queries && !takes(widget, "queries")) stopCalculating(widget);
  const unused = Object.keys(widget).filter((key) => !COMMON.includes(key) && !takes(widget, key));
  removeProperties(widget, unused);
  if (showsLatest(widget)) removeProperties(widget, AGGREGATION);
  if (!usesRange(widget)) delete widget.range;
  if (widget.queries) removeProperties(widget, ["top", "bottom"]);
  for (const query of widget.queries ? Object.values(widget.queries) : [widget]) {
    if (!(query.fn ?? widget.fn)?.split(",").some(needsThreshold)) delete query.threshold;
  }
  if (widget.kind === "control") {
    widget.control ??= { input: "switch", state: "" };
    removeProperties(widget.control, UNUSED_BY_INPUT[widget.control.input]);
  }
}

/**
 * Makes the widget's own query its first named query.
 * @param {Widget} widget
 * @param {string} name
 */
export function startCalculating(widget, name) {
  const { things, labels, except, fields, fn = "mean", threshold } = widget;
  removeProperties(widget, ["things", "labels", "except", "fields", "fn", "threshold"]);
  const figure = { fields: fields?.slice(0, 1), fn: fn.split(",")[0], threshold };
  widget.queries = { [name]: { things, labels, except, ...figure } };
  widget.formula = name;
}

/**
 * Makes the first named query the widget's own.
 * @param {Widget} widget
 */
export function stopCalculating(widget) {
  Object.assign(widget, Object.values(widget.queries ?? {})[0]);
  removeProperties(widget, ["queries", "formula", "columns"]);
}
