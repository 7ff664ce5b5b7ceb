// Ranges and buckets that follow the calendar, such as "last week". The arithmetic is done on
// wall-clock times, so a day is a day also when the clocks change.

import { serverNow } from "./api.js";
import { h } from "./dom.js";
import { DAY_MS, parseDuration, SECOND_MS, UNIT_SECONDS } from "./durations.js";
import { dateFormat, formatDateTime, fromWallClock, toWallClock } from "./format.js";
import { field, input, select } from "./forms.js";

/**
 * Each named range. It starts `back` units before the current unit, and is `length` units long.
 * @type {Map<string, {text: string, unit: string, back: number, length: number}>}
 */
const RANGES = new Map([
  ["today", { text: "Today", unit: "d", back: 0, length: 1 }],
  ["yesterday", { text: "Yesterday", unit: "d", back: 1, length: 1 }],
  ["this-week", { text: "This week", unit: "w", back: 0, length: 1 }],
  ["last-week", { text: "Last week", unit: "w", back: 1, length: 1 }],
  ["this-month", { text: "This month", unit: "mo", back: 0, length: 1 }],
  ["last-month", { text: "Last month", unit: "mo", back: 1, length: 1 }],
  ["last-12-months", { text: "Last 12 whole months", unit: "mo", back: 12, length: 12 }],
  ["this-year", { text: "This year", unit: "y", back: 0, length: 1 }],
  ["last-year", { text: "Last year", unit: "y", back: 1, length: 1 }],
]);
const CUSTOM_RANGE = "dates";
export const DEFAULT_RANGE = "last-week";

/** @type {[string, string][]} */
export const BUCKET_SIZES = [
  ["15m", "15 minutes"],
  ["1h", "Hour"],
  ["1d", "Day"],
  ["1w", "Week"],
  ["1mo", "Month"],
  ["1y", "Year"],
];
/** The buckets by which a counter's use is charted, from the shortest to the longest. */
const PERIODS = new Map([["5m", "5 minutes"], ...BUCKET_SIZES.slice(1)]);
const MAX_BARS = 800;
/** With this many, a day is charted by the hour, a month by the day and a year by the month. */
const MAX_DEFAULT_BARS = 50;

/**
 * @param {number} wallClock
 * @param {number} count
 * @param {string} unit
 */
export function addUnits(wallClock, count, unit) {
  const date = new Date(wallClock);
  if (unit === "y") return date.setUTCFullYear(date.getUTCFullYear() + count);
  if (unit === "mo") return date.setUTCMonth(date.getUTCMonth() + count);
  return wallClock + count * UNIT_SECONDS[unit] * SECOND_MS;
}

/**
 * The start of the day, week, month or year. Weeks start on Monday, as they do in the API.
 * @param {number} wallClock
 * @param {string} unit
 */
export function startOf(wallClock, unit) {
  const day = new Date(Math.floor(wallClock / DAY_MS) * DAY_MS);
  if (unit === "y") return day.setUTCMonth(0, 1);
  if (unit === "mo") return day.setUTCDate(1);
  return day.getTime() - (unit === "w" ? (day.getUTCDay() + 6) % 7 : 0) * DAY_MS;
}

/**
 * The API's `offset`, such as `9h`, `-1d` or `3mo`. One of the two parts is zero.
 * @param {string} [offset]
 */
function parseOffset(offset) {
  if (!offset) return { months: 0, ms: 0 };
  const sign = offset.startsWith("-") ? -1 : 1;
  const { count, unit, seconds } = parseDuration(offset.replace(/^-/, ""));
  if (!unit || unit === "y") {
    throw new Error("Shift periods by a whole number and a unit, such as 30m, 9h, -1d or 3mo.");
  }
  if (unit === "mo") return { months: sign * count, ms: 0 };
  return { months: 0, ms: sign * seconds * SECOND_MS };
}

/**
 * The part of the buckets' offset that also moves a range. All of it does if the range is made of
 * such buckets, and otherwise only the time of day.
 * @param {string | undefined} rangeUnit
 * @param {{every?: string, offset?: string}} buckets
 */
function rangeShift(rangeUnit, { every, offset }) {
  const { months, ms } = parseOffset(offset);
  const { unit, seconds } = parseDuration(every ?? null);
  if (rangeUnit === unit)
    return { months: unit === "y" ? months : 0, ms: ms % (seconds * SECOND_MS) };
  if (rangeUnit === "y" && unit === "mo") return { months: 0, ms };
  return { months: 0, ms: ms % Math.min(DAY_MS, seconds * SECOND_MS) };
}

/**
 * The instants at which a range starts and ends. The range moves with the buckets' `offset`, so
 * that it holds whole buckets: if days start at 09:00, so does last week.
 * @param {{range?: string, first?: string, last?: string, every?: string, offset?: string}} choice
 * @param {string} zone
 * @returns {TimeRange}
 */
export function resolveRange({ range, first, last, every, offset }, zone) {
  const named = RANGES.get(range ?? "");
  const { months, ms } = rangeShift(named?.unit, { every, offset });
  /** @param {number} wallClock */
  const toInstant = (wallClock) => fromWallClock(addUnits(wallClock, months, "mo") + ms, zone);
  if (named) {
    const today = startOf(toWallClock(serverNow(), zone) - ms, months ? "mo" : "d");
    const current = startOf(addUnits(today, -months, "mo"), named.unit);
    const start = addUnits(current, -named.back, named.unit);
    return { from: toInstant(start), to: toInstant(addUnits(start, named.length, named.unit)) };
  }
  const start = Date.parse(`${first}T00:00Z`);
  const end = Date.parse(`${last}T00:00Z`) + DAY_MS;
  if (!(start < end)) throw new Error("Choose a first day, and a last day that is not before it.");
  return { from: toInstant(start), to: toInstant(end) };
}

/**
 * The inputs `range`, `first` and `last`, which `resolveRange` reads.
 * @param {{range?: string, first?: string, last?: string}} choice
 */
export function rangeChoiceFields({ range = DEFAULT_RANGE, first, last }) {
  /** @type {[string, string][]} */
  const options = [...RANGES].map(([name, { text }]) => [name, text]);
  const control = select("range", [...options, [CUSTOM_RANGE, "Other dates"]], range, {
    onchange: showDays,
  });
  const firstDay = input("first", first, { type: "date", required: true });
  const lastDay = input("last", last, { type: "date", required: true });
  const days = h("div", "contents", field("First day", firstDay), field("Last day", lastDay));
  function showDays() {
    days.hidden = control.value !== CUSTOM_RANGE;
    firstDay.disabled = days.hidden;
    lastDay.disabled = days.hidden;
  }
  showDays();
  return [field("Range", control), days];
}

/**
 * The instant at which a bucket ends.
 * @param {number} start
 * @param {{every: string, offset?: string}} buckets
 * @param {string} zone
 */
export function bucketEnd(start, { every, offset }, zone) {
  const { count, unit, seconds } = parseDuration(every);
  if (seconds < UNIT_SECONDS.d) return start + seconds * SECOND_MS;
  const { ms } = parseOffset(offset);
  const firstDay = startOf(toWallClock(start, zone) - ms, "d");
  return fromWallClock(addUnits(firstDay, count, unit) + ms, zone);
}

/**
 * A bucket's name, such as "March 2026". A bucket that an offset moves is named by its start.
 * @param {number} start
 * @param {{every: string, offset?: string}} buckets
 * @param {string} zone
 */
export function bucketName(start, { every, offset }, zone) {
  const { unit, seconds } = parseDuration(every);
  /** @param {Intl.DateTimeFormatOptions} options */
  const format = (options) => dateFormat(zone, options).format(start);
  if (seconds < UNIT_SECONDS.d || parseOffset(offset).ms % DAY_MS) {
    return format({ dateStyle: "medium", timeStyle: "short" });
  }
  if (unit === "w") return `Week of ${format({ dateStyle: "medium" })}`;
  if (unit === "d" || offset) return format({ dateStyle: "medium" });
  return format({ year: "numeric", month: unit === "mo" ? "long" : undefined });
}

/**
 * Says whether the range or the present cuts a bucket short. It is "" for a whole bucket.
 * @param {number} start
 * @param {{every: string, offset?: string}} buckets
 * @param {TimeRange} range
 * @param {string} zone
 */
export function partialNote(start, buckets, range, zone) {
  const end = bucketEnd(start, buckets, zone);
  if (start < range.from || end > range.to) return "part";
  return end > serverNow() ? "so far" : "";
}

/**
 * A heading for each period. It says so if the range or the present cuts the period short.
 * @param {number[]} starts
 * @param {{every: string, offset?: string}} buckets
 * @param {TimeRange} range
 * @param {string} zone
 */
export function periodHeadings(starts, buckets, range, zone) {
  const names = starts.map((start) => bucketName(start, buckets, zone));
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  const zoneFormat = dateFormat(zone, { timeZoneName: "shortOffset" });
  /** @param {number} start */
  const offsetAt = (start) =>
    zoneFormat.formatToParts(start).find(({ type }) => type === "timeZoneName")?.value;
  return starts.map((start, position) => {
    const name = names[position];
    // An hour occurs twice when the clocks go back.
    const heading = counts.get(name) === 1 ? name : `${name} ${offsetAt(start)}`;
    const note = partialNote(start, buckets, range, zone);
    return note ? `${heading} (${note})` : heading;
  });
}

/** @param {string} every */
export const periodName = (every) => PERIODS.get(every)?.toLowerCase() ?? every;

/**
 * The periods that divide the range into at most `maxBars`. The longest period always qualifies.
 * @param {TimeRange} range
 */
export function periodsFor({ from, to }, maxBars = MAX_BARS) {
  const minSeconds = (to - from) / SECOND_MS / maxBars;
  return [...PERIODS.keys()].filter(
    (every) => every === "1y" || parseDuration(every).seconds >= minSeconds,
  );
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

/**
 * A period's name. It says where the range cuts the period short.
 * @param {number} start
 * @param {string} every
 * @param {TimeRange} range
 * @param {string} zone
 */
export function periodLabel(start, every, { from, to }, zone) {
  const name = bucketName(start, { every }, zone);
  const cuts = [
    start < from && `from ${formatDateTime(from, zone)}`,
    bucketEnd(start, { every }, zone) > to && `until ${formatDateTime(to, zone)}`,
  ].filter(Boolean);
  return cuts.length ? `${name} (${cuts.join(" ")})` : name;
}

/**
 * A text such as "21 Dec 2026 to 27 Dec 2026". A range of whole days names its last day.
 * @param {TimeRange} range
 * @param {string} zone
 */
export function describeRange({ from, to }, zone) {
  const isWholeDays = [from, to].every((instant) => toWallClock(instant, zone) % DAY_MS === 0);
  const format = dateFormat(zone, {
    dateStyle: "medium",
    timeStyle: isWholeDays ? undefined : "short",
  });
  const ends = new Set([format.format(from), format.format(isWholeDays ? to - 1 : to)]);
  return [...ends].join(" to ");
}

/**
 * The date in a zone as `YYYY-MM-DD`, for the name of a file.
 * @param {number} instant
 * @param {string} zone
 */
export const isoDate = (instant, zone) =>
  new Date(toWallClock(instant, zone)).toISOString().slice(0, 10);
