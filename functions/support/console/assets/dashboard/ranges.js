// The time that a dashboard shows: its presets, and stepping to the previous or the next period.
// The arithmetic is done on wall-clock times, which the API reads in the domain's zone.

import { serverNow } from "../lib/api.js";
import { addUnits, describeRange, resolveRange, startOf } from "../lib/calendar.js";
import { DAY_MS, MINUTE_MS, parseDuration, SECOND_MS } from "../lib/durations.js";
import { formatCount, fromWallClock, toWallClock } from "../lib/format.js";

/**
 * A `range` as a definition has it, or else `from` and `to` as local dates or times.
 * @typedef {{range?: string, from?: string, to?: string}} Period
 */

export const DEFAULT_RANGE = "-1d";
export const OTHER_RANGE_HINT = "A span up to now, such as -12h, -2w or -6mo.";
const CALENDAR_RANGES = [
  "today",
  "yesterday",
  "this_week",
  "last_week",
  "this_month",
  "last_month",
  "this_year",
  "last_year",
];
/** Across a clock change, the server's idea of a span can differ from this module's by an hour. */
const CLOCK_TOLERANCE_MS = 90 * MINUTE_MS;
const SPANS = ["-1h", "-6h", "-1d", "-7d", "-30d", "-3mo", "-1y"];
/** @type {StringMap} */
const UNIT_NAMES = {
  s: "second",
  m: "minute",
  h: "hour",
  d: "day",
  w: "week",
  mo: "month",
  y: "year",
};

/** @param {string} range */
const parseSpan = (range) => parseDuration(range.startsWith("-") ? range.slice(1) : null);

/** @param {string} range */
export const isRange = (range) => CALENDAR_RANGES.includes(range) || parseSpan(range).unit !== "";

/**
 * A text such as "Last month" or "Past 7 days".
 * @param {string} range
 */
export function rangeName(range) {
  const { count, unit } = parseSpan(range);
  if (!unit) return range.replace("_", " ").replace(/^./, (letter) => letter.toUpperCase());
  if (range === "-1d") return "Past 24 hours";
  return `Past ${count === 1 ? UNIT_NAMES[unit] : formatCount(count, UNIT_NAMES[unit])}`;
}

/**
 * The presets, and those of `others` that are none.
 * @param {(string | undefined)[]} others
 * @returns {[string, string][]}
 */
export function rangeOptions(...others) {
  const ranges = new Set([...SPANS, ...CALENDAR_RANGES, ...others.flatMap((range) => range ?? [])]);
  return [...ranges].map((range) => [range, rangeName(range)]);
}

/**
 * Reads a local date or time. Any other text gives NaN.
 * @param {string} [text]
 */
export function parseLocal(text = "") {
  if (!/^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d)?)?$/.test(text)) return Number.NaN;
  return Date.parse(text.includes("T") ? `${text}Z` : text);
}

/** @param {number} wallClock */
export const formatLocal = (wallClock) =>
  new Date(wallClock).toISOString().slice(0, 19).replace("T00:00:00", "");

/**
 * The wall-clock times at which a period starts and ends.
 * @param {Period} period
 * @param {string} zone
 * @returns {TimeRange}
 */
export function wallClockRange({ range, from, to }, zone) {
  if (!range) return { from: parseLocal(from), to: parseLocal(to) };
  if (CALENDAR_RANGES.includes(range)) {
    const instants = resolveRange({ range: range.replace("_", "-") }, zone);
    return { from: toWallClock(instants.from, zone), to: toWallClock(instants.to, zone) };
  }
  const { count, unit } = parseSpan(isRange(range) ? range : DEFAULT_RANGE);
  const now = toWallClock(serverNow(), zone);
  return { from: addUnits(now, -count, unit), to: now };
}

/**
 * @param {Period} period
 * @param {string} zone
 * @returns {TimeRange}
 */
function instantsOf(period, zone) {
  const { from, to } = wallClockRange(period, zone);
  return { from: fromWallClock(from, zone), to: fromWallClock(to, zone) };
}

/**
 * @param {Period} period
 * @param {string} zone
 */
export const describePeriod = (period, zone) => describeRange(instantsOf(period, zone), zone);

/**
 * The part of the period that a reply covers, or null if it covers all of it or nothing.
 * @param {Period} period
 * @param {TimeRange} answered
 * @param {string} zone
 * @returns {TimeRange | null}
 */
export function shortenedRange(period, answered, zone) {
  const asked = instantsOf(period, zone);
  const startsLate = answered.from > asked.from + CLOCK_TOLERANCE_MS;
  const endsEarly = answered.to < Math.min(asked.to, serverNow()) - CLOCK_TOLERANCE_MS;
  if (answered.from >= answered.to || !(startsLate || endsEarly)) return null;
  return { from: startsLate ? answered.from : asked.from, to: endsEarly ? answered.to : asked.to };
}

/**
 * Whether the period has ended.
 * @param {Period} period
 * @param {string} zone
 */
export function isPast(period, zone) {
  const now = toWallClock(serverNow(), zone);
  return wallClockRange(period, zone).to < now;
}

/**
 * A span up to now becomes whole months, days or minutes, so that its neighbours have clean edges.
 * @param {Period} period
 * @param {string} zone
 * @returns {TimeRange}
 */
function roundedRange(period, zone) {
  const { from, to } = wallClockRange(period, zone);
  const { count, unit, seconds } = parseSpan(period.range ?? "");
  if (!unit) return { from, to };
  let end = Math.ceil(to / MINUTE_MS) * MINUTE_MS;
  if (unit === "mo" || unit === "y") end = addUnits(startOf(to, "mo"), 1, "mo");
  else if (seconds * SECOND_MS > DAY_MS) end = startOf(to, "d") + DAY_MS;
  return { from: addUnits(end, -count, unit), to: end };
}

/** @param {number} wallClock */
function monthNumber(wallClock) {
  const date = new Date(wallClock);
  return date.getUTCFullYear() * 12 + date.getUTCMonth();
}

/**
 * The period of the same length before or after this one. It has a name if a preset matches it.
 * @param {Period} period
 * @param {-1 | 1} direction
 * @param {string} zone
 * @returns {Period}
 */
export function stepPeriod(period, direction, zone) {
  const { from, to } = roundedRange(period, zone);
  const isWholeMonths = [from, to].every((edge) => startOf(edge, "mo") === edge);
  /** @param {number} edge */
  const step = (edge) =>
    isWholeMonths
      ? addUnits(edge, direction * (monthNumber(to) - monthNumber(from)), "mo")
      : edge + direction * (to - from);
  const range = CALENDAR_RANGES.find((name) => {
    const named = wallClockRange({ range: name }, zone);
    return named.from === step(from) && named.to === step(to);
  });
  return range ? { range } : { from: formatLocal(step(from)), to: formatLocal(step(to)) };
}
