// Lengths of time, and the API's notation for them, such as `90d`.

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/**
 * Each unit's length in seconds, as the server counts it.
 * @type {Record<string, number>}
 */
export const UNIT_SECONDS = { s: 1, m: 60, h: 3600, d: 86400, w: 604800, mo: 2629746, y: 31556952 };

/**
 * Parses a duration. Any other text, such as `forever`, has an infinite length.
 * @param {string | null} text
 */
export function parseDuration(text) {
  const [, digits, unit = ""] = text?.match(/^([1-9]\d*)(s|m|h|d|w|mo|y)$/) ?? [];
  const count = Number(digits);
  return { count, unit, seconds: digits ? count * UNIT_SECONDS[unit] : Infinity };
}

/** @param {number} seconds */
export const sleep = (seconds) =>
  new Promise((resolve) => setTimeout(resolve, seconds * SECOND_MS));
