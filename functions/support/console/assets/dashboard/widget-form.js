// The form for one widget. It shows the inputs that the widget's kind takes.

import { textarea } from "../lib/forms.js";
import { Inputs, row } from "./bound-form.js";
import { constantFields } from "./constants-form.js";
import { controlFields, gaugeFields, limitFields, positionFields } from "./display-form.js";
import {
  functionFields,
  furtherFunctions,
  groupFields,
  periodField,
  rankFields,
  rareFields,
} from "./figure-form.js";
import { queryCards, resultFields } from "./formula-form.js";
import { KINDS, showsLatest, usesRange } from "./kinds.js";
import { freeName } from "./names.js";
import { startCalculating, stopCalculating, takes } from "./properties.js";
import { OTHER_RANGE_HINT, rangeOptions } from "./ranges.js";
import { fieldOptions, labelFields, thingList } from "./thing-form.js";

/**
 * What a widget's form works on. `widget` is one of the widgets of `dashboard`.
 * @typedef {object} Subject
 * @property {import("./bound-form.js").BoundForm} form
 * @property {import("./catalogue.js").Catalogue} catalogue
 * @property {Dashboard} dashboard
 * @property {Widget} widget
 */
/** @typedef {import("./bound-form.js").Options} Options */

/** @param {Widget} widget */
const isChart = ({ kind }) => kind === "line" || kind === "bar";

/**
 * The inputs for the widget's own query.
 * @param {Subject} subject
 * @returns {Inputs<WidgetQuery>}
 */
const queryInputs = ({ form, widget }) => new Inputs(form, /** @type {WidgetQuery} */ (widget));

/** @param {Subject} subject */
function headFields({ form, dashboard, widget }) {
  const inputs = new Inputs(form, widget);
  /** @type {Options} */
  const kinds = Object.entries(KINDS).map(([kind, { name }]) => [kind, name]);
  /** @type {Options} */
  const sources = [
    ["", "Readings"],
    ["formula", "A calculation"],
  ];
  /** @param {string} source */
  const set = (source) =>
    source
      ? startCalculating(widget, freeName("figure", dashboard, [widget]))
      : stopCalculating(widget);
  const extras = { value: widget.queries ? "formula" : "", set };
  return row(
    inputs.text("title", "Title"),
    inputs.choice("kind", "Kind", kinds),
    takes(widget, "queries") && inputs.choice("id", "Shows", sources, extras),
  );
}

/** @param {Subject} subject */
function selectionFields(subject) {
  const { catalogue, widget } = subject;
  const inputs = queryInputs(subject);
  /** @param {string[]} fields */
  const setFields = (fields) => {
    inputs.set("fields", fields);
    // The mean of a meter's readings says nothing, so a chart of a meter gets its use.
    if (isChart(widget) && catalogue.firstField(widget)?.settings.counter) widget.fn ??= "increase";
  };
  // A table of latest values has a row for each thing. A figure would pool those rows into one.
  const keepRows = () => {
    if (widget.kind === "table" && !widget.queries) widget.by ??= "thing";
  };
  const withoutFunction = isChart(widget) ? "Usual (mean over time)" : "Latest value";
  /** @type {Options} */
  const alone = [["", widget.kind === "map" ? "None" : "All fields"]];
  const options = fieldOptions(catalogue, widget);
  const choices = { label: "Field", nextLabel: "And", alone, options };
  return [
    row(labelFields(inputs, catalogue)),
    thingList(inputs, catalogue),
    takes(widget, "fields") &&
      row(
        inputs.chain("fields", choices, widget.fields ?? [], setFields),
        takes(widget, "fn") && functionFields(inputs, withoutFunction, keepRows),
      ),
  ];
}

/** @param {Subject} subject */
function groupingFields(subject) {
  const { catalogue, widget } = subject;
  const inputs = queryInputs(subject);
  const isByThing = isChart(widget) && !widget.queries;
  /** @type {Options} */
  const alone = [
    [isByThing ? "" : "thing", "Thing"],
    [isByThing ? "none" : "", "All together"],
  ];
  // Bars without a period compare their groups over the whole range, if the grouping is named.
  const canCompare = widget.kind === "bar" && !widget.every;
  if (canCompare && isByThing) alone.splice(1, 0, ["thing", "Thing, as a single bar"]);
  else if (widget.by === (isByThing ? "thing" : "none")) delete widget.by;
  const isGrouped = (widget.by && widget.by !== "none") || widget.top || widget.bottom;
  const isOverTime = isChart(widget) && !(canCompare && isGrouped);
  const label = widget.kind === "table" ? "One row for each" : "One for each";
  return row(
    groupFields(inputs, catalogue.labelKeys, { label, alone }),
    periodField(inputs, isOverTime ? "To suit the range" : "Whole range"),
  );
}

/** @param {Subject} subject */
function moreFields(subject) {
  const { form, widget } = subject;
  const inputs = new Inputs(form, widget);
  const query = queryInputs(subject);
  const hasFigures = !showsLatest(widget);
  /** @type {Options} */
  const ranges = [["", "As the dashboard"], ...rangeOptions()];
  return form.section(
    "more",
    "More options",
    row(
      usesRange(widget) && inputs.choice("range", "Range", ranges, { other: OTHER_RANGE_HINT }),
      takes(widget, "unit") &&
        !widget.queries && [inputs.text("unit", "Unit"), inputs.number("decimals", "Decimals")],
      hasFigures && !widget.queries && [furtherFunctions(query), rankFields(query)],
    ),
    inputs.flag("ignore_variables", "The dashboard’s filters do not narrow this widget"),
    widget.kind === "map" && positionFields(subject),
    hasFigures && rareFields(query),
    widget.queries && form.section("shared", "For all figures", selectionFields(subject)),
  );
}

/** @param {Subject} subject */
export function widgetFields(subject) {
  const { form, catalogue, dashboard, widget } = subject;
  const inputs = new Inputs(form, widget);
  if (widget.kind === "text") {
    const note = textarea("", widget.text ?? "", 8);
    return [headFields(subject), inputs.typed("text", "Text", note, { hint: "Plain text." })];
  }
  return [
    headFields(subject),
    widget.queries ? queryCards(subject) : selectionFields(subject),
    !showsLatest(widget) && groupingFields(subject),
    widget.queries && [
      constantFields(form, dashboard, catalogue.context.domain.timezone),
      resultFields(subject),
    ],
    widget.control && controlFields(subject, widget.control),
    takes(widget, "gauge") && gaugeFields(subject),
    takes(widget, "stacked") && inputs.flag("stacked", "Stack the bars"),
    takes(widget, "totals") && inputs.flag("totals", "Add a row of totals"),
    takes(widget, "tracks") && inputs.flag("tracks", "Draw where the things have been"),
    takes(widget, "limits") && limitFields(subject),
    moreFields(subject),
  ];
}
