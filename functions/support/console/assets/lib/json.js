// JSON parsing that keeps large integers exact, and JSON merge patches.

/** An integer that is too large for a double has at least 16 digits. */
const LONG_INTEGER = /(^|[:,[\s])-?\d{16}/;

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [parsed]
 */
function keepLargeInteger(_key, value, parsed) {
  const isLarge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isLarge && parsed?.source && JSON.rawJSON ? JSON.rawJSON(parsed.source) : value;
}

/**
 * Parses JSON. In browsers with `JSON.rawJSON`, integers that are too large for a double stay
 * exact.
 * @param {string} text
 */
export function parseJson(text) {
  return LONG_INTEGER.test(text) ? JSON.parse(text, keepLargeInteger) : JSON.parse(text);
}

/**
 * Looks at the JSON text, because arrays and `JSON.rawJSON` numbers are JavaScript objects too.
 * @param {unknown} value
 * @returns {value is JsonObject}
 */
function isJsonObject(value) {
  return typeof value === "object" && value !== null && JSON.stringify(value).startsWith("{");
}

/**
 * The JSON merge patch that turns `from` into `to`, so that unedited properties are not sent.
 * @param {JsonObject} from
 * @param {JsonObject} to
 * @returns {JsonObject}
 */
export function mergePatch(from, to) {
  const changes = [];
  for (const name of new Set([...Object.keys(from), ...Object.keys(to)])) {
    const before = Object.hasOwn(from, name) ? from[name] : null;
    const after = Object.hasOwn(to, name) ? to[name] : null;
    if (JSON.stringify(before) === JSON.stringify(after)) continue;
    const isNested = isJsonObject(before) && isJsonObject(after);
    changes.push([name, isNested ? mergePatch(before, after) : after]);
  }
  return Object.fromEntries(changes);
}

/** @param {unknown} value */
export const prettyJson = (value) => JSON.stringify(value, null, 2);
