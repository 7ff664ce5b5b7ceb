// The inputs that say how a widget shows its figures: limits, gauges, maps and controls.

import { h } from "../lib/dom.js";
import { input } from "../lib/forms.js";
import { formatNumberInput, toJsonNumber } from "../lib/numbers.js";
import { Inputs, placeFor, row } from "./bound-form.js";
import { fieldOptions } from "./thing-form.js";

/** @typedef {import("./widget-form.js").Subject} Subject */

/** @type {[string, string][]} */
const SIDES = [
  ["above", "Above"],
  ["below", "Below"],
];
/** @type {[LimitColor, string][]} */
const COLOURS = [
  ["red", "Red"],
  ["amber", "Amber"],
  ["green", "Green"],
  ["blue", "Blue"],
];

/**
 * @param {Subject} subject
 * @param {WidgetLimit[]} limits
 * @param {number} position
 */
function limitRow({ form }, limits, position) {
  const limit = limits[position];
  const inputs = new Inputs(form, limit, `limits[${position}].`);
  const side = "below" in limit ? "below" : "above";
  /** @param {string} chosen */
  const set = (chosen) => {
    const { above, below, ...rest } = limit;
    limits[position] = { ...rest, [chosen]: above ?? below ?? 0 };
  };
  return h(
    "div",
    { class: "form-entry", role: "group", "aria-label": `Limit ${position + 1}` },
    row(
      inputs.choice(side, "Values", SIDES, { value: side, set }),
      inputs.number(side, "Limit", { required: true }),
      inputs.choice("color", "Colour", COLOURS, { value: limit.color ?? "red" }),
      inputs.text("label", "Meaning", { placeholder: "Too warm" }),
    ),
    form.removeButton("Remove this limit", () => limits.splice(position, 1)),
  );
}

/** @param {Subject} subject */
export function limitFields(subject) {
  const { form, widget } = subject;
  const limits = widget.limits ?? [];
  const add = () => Object.assign(widget, { limits: [...limits, { above: 0 }] });
  const section = form.section(
    "limits",
    limits.length ? `Limits and colours (${limits.length})` : "Limits and colours",
    limits.length > 1 && h("small", "", "The first limit that a value passes gives its colour."),
    limits.map((_, position) => limitRow(subject, limits, position)),
    h("div", "", form.action("Add a limit", add)),
  );
  return placeFor("limits", section);
}

/** @param {Subject} subject */
export function gaugeFields({ form, widget }) {
  const ends = widget.gauge && new Inputs(form, widget.gauge, "gauge.");
  return [
    new Inputs(form, widget).flag("gauge", "Show a gauge", () => ({ min: 0, max: 100 })),
    ends &&
      row(
        ends.number("min", "Gauge from", { required: true }),
        ends.number("max", "Gauge to", { required: true }),
      ),
  ];
}

/** @param {Subject} subject */
export function positionFields({ form, widget, catalogue }) {
  const options = fieldOptions(catalogue, widget);
  const guess = () => ({
    latitude: options[0]?.[0] ?? "latitude",
    longitude: options[1]?.[0] ?? "longitude",
  });
  const parts = widget.position && new Inputs(form, widget.position, "position.");
  const extras = { other: "The field’s name." };
  return [
    new Inputs(form, widget).flag("position", "The position is in fields with other names", guess),
    parts &&
      row(
        parts.choice("latitude", "Latitude", options, extras),
        parts.choice("longitude", "Longitude", options, extras),
      ),
  ];
}

/**
 * Reads what a control sets: `true`, `false`, a number or a text. Quotes make anything a text.
 * @param {string} text
 */
function parseSetting(text) {
  try {
    return JSON.parse(toJsonNumber(text) ?? text);
  } catch {
    return text;
  }
}

/** @param {unknown} value */
function formatSetting(value) {
  if (value === undefined) return "";
  if (typeof value === "number") return formatNumberInput(value);
  return typeof value === "string" && parseSetting(value) === value ? value : JSON.stringify(value);
}

/**
 * @param {Subject} subject
 * @param {WidgetControl} control
 */
export function controlFields({ form, catalogue }, control) {
  const inputs = new Inputs(form, control, "control.");
  /** @param {"on" | "off"} key @param {string} label @param {string} placeholder */
  const setting = (key, label, placeholder) =>
    inputs.typed(key, label, input("", formatSetting(control[key]), { placeholder }), {
      hint: "true, false, a number or a text",
      parse: parseSetting,
    });
  const byInput = {
    switch: () => [setting("on", "On sets", "true"), setting("off", "Off sets", "false")],
    button: () => setting("on", "A press sets", "true"),
    slider: () => [
      inputs.number("min", "Lowest", { placeholder: "0" }),
      inputs.number("max", "Highest", { placeholder: "100" }),
      inputs.number("step", "Step", { placeholder: "1" }),
    ],
  };
  const known = [...catalogue.stateProperties].map((value) => h("option", { value }));
  return [
    row(
      inputs.choice("input", "Input", [
        ["switch", "Switch"],
        ["slider", "Slider"],
        ["button", "Button"],
      ]),
      inputs.text("state", "Property of the state", { required: true, list: "state-properties" }),
    ),
    h("datalist", { id: "state-properties" }, known),
    row(byInput[control.input]()),
    row(inputs.text("timeout", "Failed if unconfirmed after", { placeholder: "1m" })),
  ];
}
