// Form controls, and the parsing of their values.

import { h, setChildren } from "./dom.js";
import { parseJson } from "./json.js";
import { formatNumberInput, notANumber, toJsonNumber } from "./numbers.js";
import { errorMessage, notice } from "./ui.js";

/** The attributes of an input for the ID of a domain, a thing, a rule or a channel. */
export const NAME_PROPS = {
  required: true,
  pattern: "[A-Za-z0-9][A-Za-z0-9._:\\-]{0,127}",
  title:
    "Use up to 128 letters from A to Z, digits, dots, dashes, colons and underscores, with no " +
    "spaces. Start with a letter or a digit.",
  autocapitalize: "off",
};
export const NAME_CHARACTERS = "Letters, digits, dots, dashes, colons and underscores.";
export const NAME_HINT = `${NAME_CHARACTERS} You cannot change it later.`;
export const USERNAME_PROPS = {
  ...NAME_PROPS,
  pattern: "[A-Za-z0-9][A-Za-z0-9._:@+\\-]{0,127}",
  title:
    "A username has up to 128 letters from A to Z, digits and the characters . - _ : @ +, with " +
    "no spaces, such as pat.jones. It starts with a letter or a digit.",
};
export const NEW_PASSWORD_PROPS = {
  type: "password",
  required: true,
  minlength: 8,
  autocomplete: "new-password",
};

/** @type {[string, string][]} */
const EXPIRY_OPTIONS = [
  ["", "Never"],
  ["30d", "In 30 days"],
  ["90d", "In 90 days"],
  ["1y", "In a year"],
];

let fieldCount = 0;

/**
 * A control with its label, and an optional hint below it.
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  fieldCount += 1;
  control.id = `field-${fieldCount}`;
  const hintId = `hint-${fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", hintId);
  const hintElement = hint && h("small", { id: hintId }, hint);
  return h("div", "field", h("label", { for: control.id }, label), control, hintElement);
}

/**
 * An input. If its text does not match `props.pattern`, the browser refuses it with `props.title`.
 * @param {string} name
 * @param {string | number | null} [value]
 * @param {import("./dom.js").Props} props
 */
export function input(name, value, props = {}) {
  const element = h("input", { name, value, autocomplete: "off", ...props });
  if (props.pattern) {
    element.addEventListener("input", () => {
      element.setCustomValidity(element.validity.patternMismatch ? element.title : "");
    });
  }
  return element;
}

/**
 * An input whose text `parseNumber` reads. It is a text input, because a browser's number input
 * takes a thousands separator for a decimal mark in some locales.
 * @param {string} name
 * @param {number | null} [value]
 * @param {import("./dom.js").Props} props
 */
export const numberInput = (name, value, props = {}) =>
  input(name, formatNumberInput(value), props);

/**
 * Reads a number as the console prints it. Empty text gives null, and other text throws an error.
 * @param {string | undefined} text
 * @param {string} label The input's label, for the error.
 */
export function parseNumber(text, label) {
  if (!text?.trim()) return null;
  const json = toJsonNumber(text);
  if (json === null) throw notANumber(text, label);
  return Number(json);
}

/**
 * Like `parseNumber`, for a whole number within bounds.
 * @param {string | undefined} text
 * @param {string} label
 * @param {number} min
 */
export function parseInteger(text, label, min, max = Number.MAX_SAFE_INTEGER) {
  const value = parseNumber(text, label);
  if (value === null || (Number.isInteger(value) && value >= min && value <= max)) return value;
  const upperBound = max < Number.MAX_SAFE_INTEGER ? `to ${max.toLocaleString()}` : "upwards";
  throw new Error(`${label}: enter a whole number from ${min.toLocaleString()} ${upperBound}.`);
}

/**
 * @param {string} label
 * @param {string | null} value
 * @param {() => void} oninput
 */
export const searchInput = (label, value, oninput) =>
  input("q", value, { type: "search", placeholder: label, "aria-label": label, oninput });

/**
 * @param {string} name
 * @param {string} value
 */
export const textarea = (name, value, rows = 3) =>
  h("textarea", { name, rows, spellcheck: "false" }, value);

/**
 * @param {string} name
 * @param {(string | [string, string])[]} options Each is a value, or a value and its text.
 * @param {string | null} [selected]
 * @param {import("./dom.js").Props} props
 */
export function select(name, options, selected, props = {}) {
  const elements = options.map((option) => {
    const [value, text] = typeof option === "string" ? [option, option] : option;
    return h("option", { value, selected: value === selected }, text);
  });
  return h("select", { name, ...props }, elements);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {boolean} checked
 */
export const checkbox = (name, label, checked) =>
  h("label", "checkbox", h("input", { type: "checkbox", name, checked }), label);

/**
 * A checkbox for each name. `checkedNames` reads them back by the same `prefix`.
 * @param {{legend: string, prefix: string, names: string[], checked: string[], whenEmpty: string}} group
 */
export function checkboxGroup({ legend, prefix, names, checked, whenEmpty }) {
  const boxes = names.map((name) => checkbox(`${prefix}${name}`, name, checked.includes(name)));
  return h(
    "fieldset",
    "",
    h("legend", "", legend),
    names.length ? boxes : h("small", "", whenEmpty),
  );
}

/**
 * @param {StringMap} values
 * @param {string} prefix
 */
export function checkedNames(values, prefix) {
  const controls = Object.keys(values).filter((name) => name.startsWith(prefix));
  return controls.map((name) => name.slice(prefix.length));
}

/** @param {string} zone */
export function timeZoneField(zone) {
  const options = Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const control = input("timezone", zone, { list: "zones", required: true });
  return [
    field("Time zone", control, "Used for day boundaries, charts and notifications."),
    h("datalist", { id: "zones" }, options),
  ];
}

/** The choice of `expires_in` for a key, a token or a share link. */
export const expiryField = () => field("Expires", select("expires_in", EXPIRY_OPTIONS));

/** @param {string} text */
export const splitWords = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {StringMap} pairs */
export function formatPairs(pairs) {
  const lines = Object.entries(pairs).map(([key, value]) => `${key}: ${value}`);
  return lines.join("\n");
}

/** @param {string} line */
function parsePair(line) {
  const [, key, value] = line.match(/^(.+?): (.*)$/) ?? line.match(/^(.+?):(.*)$/) ?? [];
  if (!key) throw new Error(`Write “${line}” as “key: value”.`);
  return [key.trim(), value.trim()];
}

/**
 * Parses `key: value` lines. Unedited text returns `original`, because formatting and parsing can
 * change a pair, for example one with a line break in its value.
 * @param {string} text
 * @param {StringMap} original
 * @returns {StringMap}
 */
export function parsePairs(text, original = {}) {
  if (text === formatPairs(original)) return original;
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(lines.map(parsePair));
}

/**
 * @param {string} text
 * @returns {JsonObject}
 */
export function parseObject(text) {
  const json = text.trim() || "{}";
  if (!json.startsWith("{")) throw new Error('Enter a JSON object, such as {"interval": 30}.');
  return parseJson(json);
}

/** @param {HTMLFormElement} element */
export function formValues(element) {
  const entries = [...new FormData(element)].map(([name, value]) => [name, String(value)]);
  return Object.fromEntries(entries);
}

/**
 * A form with a submit button. If `action` fails, the form shows the error and keeps its values.
 * @param {Child} fields
 * @param {string} submitLabel
 * @param {(values: StringMap) => unknown} action
 * @param {{otherButtons?: Child, submitClass?: string}} options
 */
export function form(fields, submitLabel, action, { otherButtons, submitClass = "primary" } = {}) {
  const messages = h("div", "messages");
  const submit = h("button", `button ${submitClass}`, submitLabel);
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    setChildren(messages);
    try {
      await action(formValues(element));
    } catch (error) {
      setChildren(messages, notice(errorMessage(error), "error"));
    }
    submit.ariaBusy = null;
  };
  /** @type {HTMLFormElement} */
  const element = h(
    "form",
    { onsubmit },
    fields,
    messages,
    h("div", "actions", otherButtons, submit),
  );
  return element;
}
