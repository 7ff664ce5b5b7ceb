// Reads and writes the values that a rule compares with, as the rule editor shows them.

import { parseJson } from "../lib/json.js";
import { formatNumberInput, notANumber, toJsonNumber } from "../lib/numbers.js";

/** Digits with separators. Text with a leading zero, such as `007`, is a code and no number. */
const NUMBER_LIKE = /^\s*[-+\u2212]?(?!0\d)\p{Nd}[\p{Nd}\s.,'\u2019\u066b\u066c]*(e[-+]?\d+)?$/iu;
const JSON_BOOLEAN_OR_STRING = /^\s*(true|false|".*")\s*$/;

/**
 * Reads a limit that must be a number, with all its digits. Empty text gives null.
 * @param {string} text
 * @param {string} label
 */
export function parseThreshold(text, label) {
  if (!text.trim()) return null;
  const json = toJsonNumber(text);
  if (json === null) throw notANumber(text, label);
  return parseJson(json);
}

/**
 * Reads the value of `equals`. So `8` is a number and `true` a boolean, while `"8"`, `007` and
 * `open` are strings. A number in another locale's notation is refused, as it would never match.
 * @param {string} text
 * @param {string} label
 */
export function parseEquals(text, label) {
  if (NUMBER_LIKE.test(text)) {
    const json = toJsonNumber(text);
    if (json !== null) return parseJson(json);
    throw new Error(`${notANumber(text, label).message} To match text, put it in double quotes.`);
  }
  if (!JSON_BOOLEAN_OR_STRING.test(text)) return text;
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/**
 * The inverse of `parseEquals`. It quotes a string only if it would parse as something else.
 * @param {unknown} value
 */
export function formatLimit(value) {
  if (typeof value !== "string") return formatNumberInput(value);
  const needsQuotes = !value || NUMBER_LIKE.test(value) || JSON_BOOLEAN_OR_STRING.test(value);
  return needsQuotes ? JSON.stringify(value) : value;
}
