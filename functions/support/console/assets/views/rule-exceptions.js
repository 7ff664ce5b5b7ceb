// The rule editor's inputs for the times at which a rule does not fire: `during` and `unless`.

import { h } from "../lib/dom.js";
import { checkbox, field, input } from "../lib/forms.js";
import { button } from "../lib/ui.js";
import { formatLimit, parseEquals } from "./rule-limits.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const FROM_PREFIX = "window from ";
const TIME_PROPS = {
  required: true,
  pattern: "([01]?\\d|2[0-3]):[0-5]\\d|24:00",
  title: "Write a time from 00:00 to 24:00, such as 07:00.",
};

let windowCount = 0;

/** @param {string} day */
const dayLabel = (day) => day[0].toUpperCase() + day.slice(1);

/** @param {RuleWindow} window */
function windowRow({ days = DAYS, from = "00:00", to = "24:00" }) {
  windowCount += 1;
  const id = windowCount;
  const boxes = DAYS.map((day) =>
    checkbox(`window ${day} ${id}`, dayLabel(day), days.includes(day)),
  );
  /** @type {HTMLElement} */
  const row = h(
    "div",
    { class: "stack", role: "group", "aria-label": "Time window" },
    h(
      "div",
      "badges",
      boxes,
      button("Remove window", () => row.remove(), "small quiet"),
    ),
    h(
      "div",
      "columns narrow",
      field("From", input(`${FROM_PREFIX}${id}`, from, TIME_PROPS)),
      field("To", input(`window to ${id}`, to, TIME_PROPS)),
    ),
  );
  return row;
}

/** @param {Rule} rule */
export function windowFields(rule) {
  const rows = h("div", "stack", rule.during?.map(windowRow));
  const add = () => rows.append(windowRow({ from: "07:00", to: "21:00" }));
  const hint = "With windows, it fires only within them, in the domain’s time zone.";
  return [
    rows,
    h("div", "badges", button("Add a time window", add, "small"), h("small", "", hint)),
  ];
}

/** @param {Rule} rule */
export function unlessFields({ unless }) {
  const equals = input("unless_equals", formatLimit(unless?.equals), { placeholder: "true" });
  const stateField = input("unless_field", unless?.field, { placeholder: "defrost" });
  return h(
    "div",
    "columns narrow",
    field("Not while field", stateField),
    field("Has the value", equals),
    field("Nor afterwards for", input("grace", unless?.grace, { placeholder: "20m" })),
    field("In all at most", input("at_most", unless?.at_most, { placeholder: "2h" })),
  );
}

/** @param {StringMap} values */
function readWindows(values) {
  const starts = Object.keys(values).filter((name) => name.startsWith(FROM_PREFIX));
  const windows = starts.map((name) => {
    const id = name.slice(FROM_PREFIX.length);
    const days = DAYS.filter((day) => `window ${day} ${id}` in values);
    if (!days.length) throw new Error("Choose at least one day for each time window.");
    const hours = { from: values[name], to: values[`window to ${id}`] };
    return days.length < DAYS.length ? { days, ...hours } : hours;
  });
  return windows.length ? windows : null;
}

/** @param {StringMap} values */
function readUnless({ unless_field, unless_equals, grace, at_most }) {
  if (!unless_field && !unless_equals && !grace && !at_most) return null;
  if (!unless_field || !unless_equals) {
    throw new Error("Fill in both “Not while field” and “Has the value”, or empty that row.");
  }
  return {
    field: unless_field,
    equals: parseEquals(unless_equals, "Has the value"),
    grace: grace || null,
    at_most: at_most || null,
  };
}

/** @param {StringMap} values */
export const readExceptions = (values) => ({
  during: readWindows(values),
  unless: readUnless(values),
});

/**
 * A phrase for each window and for `unless`, for the list of rules.
 * @param {Rule} rule
 */
export function describeExceptions({ during = [], unless }) {
  const phrases = during.map(
    ({ days, from = "00:00", to = "24:00" }) =>
      `${days?.map(dayLabel).join(" ") ?? "daily"} ${from}–${to}`,
  );
  if (unless) {
    const grace = unless.grace ? ` or for ${unless.grace} afterwards` : "";
    const state = `${unless.field} is ${formatLimit(unless.equals)}`;
    phrases.push(`not while ${state}${grace} (at most ${unless.at_most ?? "2h"})`);
  }
  return phrases;
}
