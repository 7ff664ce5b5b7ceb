// Formats times and values for display, and converts between instants and a zone's wall-clock time.

import { serverNow } from "./api.js";
import { h } from "./dom.js";
import { DAY_MS, SECOND_MS } from "./durations.js";

/** @type {Map<string, Intl.DateTimeFormat>} */
const dateFormats = new Map();

/**
 * A cached date format, because creating one is slow.
 * @param {string | undefined} timeZone
 * @param {Intl.DateTimeFormatOptions} options
 * @param {string} [locale]
 */
export function dateFormat(timeZone, options, locale) {
  const key = JSON.stringify([timeZone, options, locale]);
  const format =
    dateFormats.get(key) ??
    new Intl.DateTimeFormat(locale, { timeZone, hourCycle: "h23", ...options });
  dateFormats.set(key, format);
  return format;
}

/** @type {Intl.DateTimeFormatOptions} */
const NUMERIC_PARTS = {
  year: "numeric",
  month: "numeric",
  day: "numeric",
  hour: "numeric",
  minute: "numeric",
  second: "numeric",
};

/**
 * The zone's wall-clock time at an instant, as the timestamp at which UTC clocks show that time.
 * @param {number} instant
 * @param {string} zone
 */
export function toWallClock(instant, zone) {
  const parts = dateFormat(zone, NUMERIC_PARTS, "en-US").formatToParts(instant);
  const time = Object.fromEntries(parts.map(({ type, value }) => [type, Number(value)]));
  return Date.UTC(time.year, time.month - 1, time.day, time.hour, time.minute, time.second);
}

/**
 * The inverse of `toWallClock`. A time that daylight saving skips gives an instant after the skip.
 * @param {number} wallClock
 * @param {string} zone
 */
export function fromWallClock(wallClock, zone) {
  /** @param {number} instant */
  const offsetAt = (instant) => toWallClock(instant, zone) - instant;
  const byEarlierOffset = wallClock - offsetAt(wallClock - DAY_MS);
  const byLaterOffset = wallClock - offsetAt(wallClock + DAY_MS);
  if (toWallClock(byEarlierOffset, zone) === wallClock) return byEarlierOffset;
  return toWallClock(byLaterOffset, zone) === wallClock ? byLaterOffset : byEarlierOffset;
}

/**
 * @param {string | number} instant
 * @param {string} [zone]
 */
export const formatDateTime = (instant, zone) =>
  dateFormat(zone, { dateStyle: "medium", timeStyle: "medium" }).format(new Date(instant));

/**
 * A warning of the API, which has UTC times, as a sentence with the zone's times.
 * @param {string} warning
 * @param {string} zone
 */
export const formatWarning = (warning, zone) =>
  warning
    .replace(/(?<= )\d{4}-\d\d-\d\dT[\d:.]+Z/g, (instant) =>
      Number.isNaN(Date.parse(instant)) ? instant : formatDateTime(instant, zone),
    )
    .replace(/^[a-z]/, (letter) => letter.toUpperCase());

/** @type {{name: Intl.RelativeTimeFormatUnit, seconds: number}[]} */
const RELATIVE_UNITS = [
  { name: "year", seconds: 31557600 },
  { name: "month", seconds: 2629800 },
  { name: "day", seconds: 86400 },
  { name: "hour", seconds: 3600 },
  { name: "minute", seconds: 60 },
];
const relativeFormat = new Intl.RelativeTimeFormat("en");

/**
 * An element with a text such as "5 minutes ago", and the exact time in its tooltip.
 * @param {string | null} instant
 * @param {string} [zone]
 */
export function relativeTime(instant, zone, whenMissing = "Never") {
  if (!instant) return h("span", "muted", whenMissing);
  const seconds = (Date.parse(instant) - serverNow()) / SECOND_MS;
  const unit = RELATIVE_UNITS.find((candidate) => Math.abs(seconds) >= candidate.seconds);
  const text = unit
    ? relativeFormat.format(Math.round(seconds / unit.seconds), unit.name)
    : "just now";
  return h("time", { datetime: instant, title: formatDateTime(instant, zone) }, text);
}

const smallNumberFormat = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 6 });
const largeNumberFormat = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });

/**
 * Rounds a number for display.
 * @param {number} value
 */
export function formatNumber(value) {
  const format = Math.abs(value) >= 1000 ? largeNumberFormat : smallNumberFormat;
  return format.format(value);
}

/**
 * @param {unknown} value
 * @param {string} [unit]
 */
export function formatValue(value, unit) {
  const suffix = unit ? ` ${unit}` : "";
  if (typeof value === "number") return formatNumber(value) + suffix;
  if (typeof value === "string") return value + suffix;
  return JSON.stringify(value) + suffix;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const formatCount = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Returns `zone` if this browser supports it, and UTC otherwise.
 * @param {string} zone
 */
export function supportedZone(zone) {
  try {
    dateFormat(zone, {});
    return zone;
  } catch {
    return "UTC";
  }
}
