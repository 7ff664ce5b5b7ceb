// The calendar periods by which a counter's use is charted.

import { bucketEnd } from "./calendar.js";
import { parseDuration, SECOND_MS } from "./durations.js";
import { dateFormat, formatDateTime } from "./format.js";

/**
 * Each period as the API's `every`, with its name, from the shortest to the longest.
 * @type {[string, string][]}
 */
const PERIODS = [
  ["5m", "5 minutes"],
  ["1h", "hour"],
  ["1d", "day"],
  ["1w", "week"],
  ["1mo", "month"],
  ["1y", "year"],
];
const MAX_BARS = 800;
/** With this many, a day is charted by the hour, a month by the day and a year by the month. */
const MAX_DEFAULT_BARS = 50;

/** @param {string} every */
const nominalMs = (every) => parseDuration(every).seconds * SECOND_MS;

/** @param {string} every */
export const periodName = (every) => new Map(PERIODS).get(every) ?? every;

/**
 * The periods that divide the range into at most `maxBars`. The longest period always qualifies.
 * @param {TimeRange} range
 */
export function periodsFor({ from, to }, maxBars = MAX_BARS) {
  const periods = PERIODS.map(([every]) => every);
  return periods.filter((every) => every === "1y" || (to - from) / nominalMs(every) <= maxBars);
}

/**
 * The wanted period if it suits the range, and otherwise the default for the range.
 * @param {TimeRange} range
 * @param {string | null} wanted
 */
export function choosePeriod(range, wanted) {
  return (
    periodsFor(range).find((every) => every === wanted) ?? periodsFor(range, MAX_DEFAULT_BARS)[0]
  );
}

/** @type {Record<string, Intl.DateTimeFormatOptions | undefined>} */
const LABEL_FORMATS = {
  "1d": { dateStyle: "medium" },
  "1w": { dateStyle: "medium" },
  "1mo": { year: "numeric", month: "long" },
  "1y": { year: "numeric" },
};

/**
 * A text such as "March 2026". It says where the range cuts the period short.
 * @param {number} start
 * @param {string} every
 * @param {TimeRange} range
 * @param {string} zone
 */
export function periodLabel(start, every, { from, to }, zone) {
  const options = LABEL_FORMATS[every] ?? { dateStyle: "medium", timeStyle: "short" };
  const date = dateFormat(zone, options).format(start);
  const cuts = [
    start < from && `from ${formatDateTime(from, zone)}`,
    bucketEnd(start, { every }, zone) > to && `until ${formatDateTime(to, zone)}`,
  ].filter(Boolean);
  return `${every === "1w" ? "Week of " : ""}${date}${cuts.length ? ` (${cuts.join(" ")})` : ""}`;
}
