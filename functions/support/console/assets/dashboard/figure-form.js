// The inputs that say how a query turns readings into figures.

import { BUCKET_SIZES } from "../lib/calendar.js";
import { h } from "../lib/dom.js";
import { field, input } from "../lib/forms.js";
import { FUNCTIONS, needsThreshold } from "../lib/functions.js";
import { DAY_OPTIONS, weeklyWindow } from "../lib/question.js";
import { placeFor, row } from "./bound-form.js";

/** @typedef {import("./bound-form.js").Inputs<WidgetQuery>} QueryInputs */
/** @typedef {import("./bound-form.js").Options} Options */

const DEFAULT_RANK_COUNT = 5;
const OTHER_FUNCTION_HINT = "A function of the API, such as first, stddev or p99.";

/** @param {WidgetQuery} query */
export const functionsOf = ({ fn }) => fn?.split(",") ?? [];

/**
 * @param {QueryInputs} inputs
 * @param {string} whenNone What the widget shows without a function.
 * @param {() => void} [onFirst] Called when a query that had no function gets one.
 */
export function functionFields(inputs, whenNone, onFirst) {
  const [first = "", ...further] = functionsOf(inputs.target);
  /** @param {string} fn */
  const set = (fn) => {
    if (fn && !first) onFirst?.();
    inputs.set("fn", fn && [fn, ...further].join(","));
  };
  const extras = { value: first, set, other: OTHER_FUNCTION_HINT };
  return [
    inputs.choice("fn", "Figure", [["", whenNone], ...FUNCTIONS], extras),
    functionsOf(inputs.target).some(needsThreshold) &&
      inputs.number("threshold", "Limit", { required: true }),
  ];
}

/** @param {QueryInputs} inputs */
export function furtherFunctions(inputs) {
  const [first, ...further] = functionsOf(inputs.target);
  const options = [...FUNCTIONS].filter(([fn]) => fn !== first);
  const choices = { label: "Further figure", nextLabel: "And", options };
  /** @param {string[]} chosen */
  const set = (chosen) => inputs.set("fn", [first, ...chosen].join(","));
  return first && inputs.chain("fn", { ...choices, alone: [["", "None"]] }, further, set);
}

/**
 * @param {QueryInputs} inputs
 * @param {string[]} labelKeys
 * @param {{label: string, alone: Options}} choices
 */
export function groupFields(inputs, labelKeys, choices) {
  /** @type {Options} */
  const options = labelKeys.map((key) => [`label:${key}`, key]);
  const chosen = inputs.target.by?.split(",") ?? [];
  return inputs.chain("by", { ...choices, nextLabel: "And for each", options }, chosen, (keys) =>
    inputs.set("by", keys.join(",")),
  );
}

/**
 * @param {QueryInputs} inputs
 * @param {string} whenNone
 */
export const periodField = (inputs, whenNone) =>
  inputs.choice("every", "Period", [["", whenNone], ...BUCKET_SIZES], {
    other: "A number and a unit, such as 5m, 6h or 3mo.",
  });

/** @param {QueryInputs} inputs */
export function rankFields(inputs) {
  const { top, bottom } = inputs.target;
  const key = bottom === undefined ? "top" : "bottom";
  const isRanked = inputs.target[key] !== undefined;
  /** @type {Options} */
  const options = [
    ["", "All"],
    ["top", "The highest"],
    ["bottom", "The lowest"],
  ];
  /** @param {string} end */
  const set = (end) => {
    const count = top ?? bottom ?? DEFAULT_RANK_COUNT;
    inputs.set("top", end === "top" ? count : null);
    inputs.set("bottom", end === "bottom" ? count : null);
  };
  return [
    inputs.choice(key, "Keep", options, { value: isRanked ? key : "", set }),
    isRanked && inputs.number(key, "How many", { required: true }),
  ];
}

/**
 * One weekly window, such as `mon-fri,08:00-15:00`.
 * @param {QueryInputs} inputs
 * @param {string[]} windows
 * @param {number} position
 */
function windowRow(inputs, windows, position) {
  const [, days = "", start = "", end = ""] =
    windows[position].match(/^(.*?),?(?:(\d\d:\d\d)-(\d\d:\d\d))?$/) ?? [];
  const parts = { days, start, end: end === "24:00" ? "00:00" : end };
  const store = () => {
    windows[position] = weeklyWindow(parts) || "00:00-24:00";
  };
  /** @param {string} label @param {"start" | "end"} key */
  const time = (label, key) => {
    const control = input("", parts[key], { type: "time" });
    control.addEventListener("input", () => {
      parts[key] = control.value;
      store();
      inputs.form.onchange();
    });
    return field(label, control);
  };
  /** @param {string} chosen */
  const setDays = (chosen) => {
    parts.days = chosen;
    store();
  };
  const others = () => windows.filter((_, other) => other !== position);
  const extras = { value: days, set: setDays, other: "Days such as mon, or tue-thu." };
  return h(
    "div",
    "form-entry",
    row(
      inputs.choice("during", "Only on", DAY_OPTIONS, extras),
      time("From", "start"),
      time("Until", "end"),
    ),
    inputs.form.removeButton("Remove these hours", () => inputs.set("during", others())),
  );
}

/**
 * The settings that few widgets need.
 * @param {QueryInputs} inputs
 */
export function rareFields(inputs) {
  const windows = inputs.target.during ?? [];
  const addWindow = () => inputs.set("during", [...windows, "mon-fri,08:00-17:00"]);
  const asTheField = "As the field says";
  return [
    row(
      inputs.text("offset", "Shift periods by", { placeholder: "9h, 14d, 3mo" }),
      inputs.choice("fill", "An empty period", [
        ["", "Is left out"],
        ["null", "Is shown empty"],
        ["previous", "Repeats the last figure"],
      ]),
      inputs.choice("interpolation", "Between readings", [
        ["", asTheField],
        ["linear", "A straight line"],
        ["step", "The value holds"],
      ]),
      inputs.text("hold", "A value counts for at most", { placeholder: "30m, 2h, 1d" }),
      inputs.choice("counter", "A counter’s fall is", [
        ["", asTheField],
        ["resets", "A reset to zero"],
        ["meter", "A replaced meter"],
        ["net", "Negative use"],
      ]),
      inputs.number("max_rate", "Fastest rise an hour"),
    ),
    windows.map((_, position) => windowRow(inputs, windows, position)),
    placeFor(
      `${inputs.prefix}during`,
      h("div", "", inputs.form.action("Count only certain hours", addWindow)),
    ),
  ];
}
