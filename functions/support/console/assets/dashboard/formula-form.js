// The inputs of a widget that calculates: its named queries, and its formula or its columns.

import { h } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { input } from "../lib/forms.js";
import { labelOf } from "../lib/things.js";
import { button, notice } from "../lib/ui.js";
import { Inputs, placeFor, row } from "./bound-form.js";
import { inherited } from "./catalogue.js";
import { functionFields, groupFields, rareFields } from "./figure-form.js";
import { freeName, openNameDialog, takenNames } from "./names.js";
import { fieldOptions, labelFields, thingList } from "./thing-form.js";

/** @typedef {import("./widget-form.js").Subject} Subject */

const UNIT_PROPS = { placeholder: "Such as €" };
const OPERATORS = { "+": "+", "−": "-", "×": "*", "÷": "/" };

/**
 * @param {WidgetQuery} query
 * @param {Thing[]} things
 */
function exclude(query, things) {
  query.except = [...(query.except ?? []), ...things.map(({ thing }) => thing)];
}

/**
 * Offers to leave things out of a query if another query counts them too. "Main minus flats" is
 * wrong if the flats' labels also select the main meter.
 * @param {Subject} subject
 * @param {string} name
 * @param {WidgetQuery} query
 */
function overlapNotice({ form, catalogue, widget }, name, query) {
  if (![widget, ...(widget.columns ?? [])].some(({ formula }) => formula?.includes("-"))) return;
  const own = inherited(widget, query);
  const things = catalogue.selected(own).map(({ thing }) => thing);
  for (const [otherName, otherQuery] of Object.entries(widget.queries ?? {})) {
    const other = inherited(widget, otherQuery);
    if (other.fn !== own.fn || other.fields?.[0] !== own.fields?.[0]) continue;
    const shared = catalogue.reporting(other).filter(({ thing }) => things.includes(thing));
    if (!shared.length || shared.length >= catalogue.reporting(own).length) continue;
    const which = catalogue.describe(shared);
    const leaveOut = form.action("Leave out", () => exclude(query, shared));
    return notice([`Both ${name} and ${otherName} count ${which}.`, leaveOut], "warning");
  }
}

/**
 * Offers to leave out the things that lack the label by which the widget groups, as a main meter
 * does.
 * @param {Subject} subject
 * @param {WidgetQuery} query
 */
function ungroupedNotice({ form, catalogue, widget }, query) {
  const key = (query.by ?? widget.by)?.match(/^label:([^,]*)/)?.[1];
  if (!key) return;
  const own = inherited(widget, query);
  const lacking = catalogue.reporting(own).filter((thing) => labelOf(thing, key) === null);
  const rest = catalogue.selected(own).filter((thing) => labelOf(thing, key) !== null);
  if (!lacking.length || !rest.length) return;
  const leaveOut = form.action("Leave out", () => exclude(query, lacking));
  return notice([`This includes ${catalogue.describe(lacking)}, with no label ${key}.`, leaveOut]);
}

/**
 * @param {Subject} subject
 * @param {Record<string, WidgetQuery>} owner
 * @param {string} name
 */
function queryCard(subject, owner, name) {
  const { form, catalogue, dashboard, widget } = subject;
  const query = owner[name];
  const inputs = new Inputs(form, query, `queries.${name}.`);
  const effective = inherited(widget, query);
  const rename = () =>
    openNameDialog({ owner, name, dashboard, widgets: [widget] }, () => form.rebuild());
  /** @param {string} field */
  const setField = (field) => {
    inputs.set("fields", field ? [field] : null);
    const isCounter = catalogue.firstField(inherited(widget, query))?.settings.counter;
    if (isCounter && (effective.fn ?? "mean") === "mean") query.fn = "increase";
  };
  const fields = fieldOptions(catalogue, effective);
  const extras = { value: query.fields?.[0] ?? "", set: setField, other: "The field’s name." };
  const count = formatCount(catalogue.reporting(effective).length, "thing");
  const card = h(
    "div",
    { class: "form-card", role: "group", "aria-label": `Figure ${name}` },
    h(
      "header",
      "",
      h("span", "", h("code", "", name), " ", h("small", "", count)),
      button("Rename", rename, "small quiet"),
      Object.keys(owner).length > 1 &&
        form.removeButton(`Remove ${name}`, () => delete owner[name]),
    ),
    row(
      labelFields(inputs, catalogue),
      inputs.choice("fields", "Field", [["", widget.fields?.[0] ?? "Choose…"], ...fields], extras),
      functionFields(inputs, widget.fn ?? "Choose…"),
    ),
    thingList(inputs, catalogue),
    overlapNotice(subject, name, query),
    ungroupedNotice(subject, query),
    form.section(
      inputs.prefix,
      `More about ${name}`,
      inputs.flag("ignore_variables", "The dashboard’s filters do not narrow this figure"),
      row(
        groupFields(inputs, catalogue.labelKeys, {
          label: "One for each",
          alone: [
            ["", "As the widget says"],
            ["none", "The same for all"],
            ["thing", "Thing"],
          ],
        }),
      ),
      rareFields(inputs),
    ),
  );
  return placeFor(`queries.${name}`, card);
}

/** @param {Subject} subject */
export function queryCards(subject) {
  const { form, dashboard, widget } = subject;
  const owner = widget.queries ?? {};
  const add = () => {
    const { fields, fn = "mean" } = Object.values(owner).at(-1) ?? {};
    owner[freeName("figure", dashboard, [widget])] = { fields, fn };
  };
  const cards = Object.keys(owner).map((name) => queryCard(subject, owner, name));
  const addButton = h("div", "", form.action("Add a figure", add));
  return placeFor("queries", h("div", "stack", h("h3", "", "Figures"), cards, addButton));
}

/**
 * A formula's input, with buttons that insert the names and the operators.
 * @param {Subject} subject
 * @param {Inputs<{formula?: string}>} inputs
 */
function formulaField({ dashboard, widget }, inputs) {
  const control = input("", inputs.target.formula, { required: true, autocapitalize: "off" });
  const element = inputs.typed("formula", "Formula", control, {});
  /** @param {string} label @param {string} text */
  const key = (label, text) => {
    const insert = () => {
      const { selectionStart: start, selectionEnd: end, value } = control;
      const space = /\S$/.test(value.slice(0, start ?? 0)) ? " " : "";
      control.setRangeText(space + text, start ?? 0, end ?? 0, "end");
      control.dispatchEvent(new Event("input"));
    };
    return button(label, insert, "small");
  };
  const names = takenNames(dashboard, [widget]).map((name) =>
    key(name, /^[A-Za-z_][\w.]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`),
  );
  const operators = Object.entries(OPERATORS).map(([label, text]) => key(label, text));
  control.setSelectionRange(control.value.length, control.value.length);
  control.after(
    h("div", { class: "badges", role: "group", "aria-label": "Insert" }, names, operators),
  );
  return element;
}

/**
 * @param {Subject} subject
 * @param {FormulaColumn[]} columns
 * @param {number} position
 */
function columnCard(subject, columns, position) {
  const { form } = subject;
  const inputs = new Inputs(form, columns[position], `columns[${position}].`);
  const moveLeft = () => columns.splice(position - 1, 0, ...columns.splice(position, 1));
  const name = `Column ${position + 1}`;
  const card = h(
    "div",
    { class: "form-card", role: "group", "aria-label": name },
    h(
      "header",
      "",
      h("b", "", name),
      position > 0 && form.action("Move left", moveLeft),
      columns.length > 1 && form.removeButton(`Remove ${name}`, () => columns.splice(position, 1)),
    ),
    row(
      inputs.text("title", "Heading", { required: true }),
      inputs.text("unit", "Unit", UNIT_PROPS),
      inputs.number("decimals", "Decimals"),
    ),
    formulaField(subject, inputs),
  );
  return placeFor(`columns[${position}]`, card);
}

/** @param {Subject} subject */
export function resultFields(subject) {
  const { form, widget } = subject;
  const { columns, formula = "", unit, decimals } = widget;
  const inputs = new Inputs(form, widget);
  const addColumn = () => {
    const first = { title: widget.title ?? "Result", formula, unit, decimals };
    const earlier = columns ?? [first];
    const name = Object.keys(widget.queries ?? {})[0];
    widget.columns = [...earlier, { title: `Column ${earlier.length + 1}`, formula: name }];
    inputs.set("formula", null);
    inputs.set("unit", null);
  };
  return [
    h("h3", "", columns ? "Columns" : "Result"),
    columns?.map((_, position) => columnCard(subject, columns, position)) ?? [
      formulaField(subject, inputs),
      row(inputs.text("unit", "Unit", UNIT_PROPS), inputs.number("decimals", "Decimals")),
    ],
    widget.kind === "table" &&
      placeFor("columns", h("div", "", form.action("Add a column", addColumn))),
  ];
}
