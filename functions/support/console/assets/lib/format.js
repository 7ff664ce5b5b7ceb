// Times in a domain's zone, and values for people.

import { serverNow } from "./api.js";
import { h } from "./dom.js";

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/** @param {string | undefined} timeZone @param {Intl.DateTimeFormatOptions} options @param {string} [locale] */
export function dateFormat(timeZone, options, locale) {
  const key = JSON.stringify([timeZone, options, locale]);
  const format =
    formats.get(key) ?? new Intl.DateTimeFormat(locale, { timeZone, hourCycle: "h23", ...options });
  formats.set(key, format);
  return format;
}

/**
 * What the zone's clocks show at that instant, as if it were UTC.
 * @param {number} at
 * @param {string} zone
 */
export function toWallClock(at, zone) {
  const n = "numeric";
  const format = dateFormat(
    zone,
    { year: n, month: n, day: n, hour: n, minute: n, second: n },
    "en-US",
  );
  const part = Object.fromEntries(
    format.formatToParts(at).map(({ type, value }) => [type, Number(value)]),
  );
  return Date.UTC(part.year, part.month - 1, part.day, part.hour, part.minute, part.second);
}

/**
 * A time that the clocks skip gives the instant after the skip.
 * @param {number} wall
 * @param {string} zone
 */
export function fromWallClock(wall, zone) {
  const [before, after] = [-864e5, 864e5].map(
    (day) => wall - (toWallClock(wall + day, zone) - wall - day),
  );
  return toWallClock(before, zone) !== wall && toWallClock(after, zone) === wall ? after : before;
}

/** @param {string | number} at @param {string} [zone] */
export const formatDateTime = (at, zone) =>
  dateFormat(zone, { dateStyle: "medium", timeStyle: "medium" }).format(new Date(at));

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["year", 31557600],
  ["month", 2629800],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat("en");

/**
 * Such as "5 minutes ago", with the exact time on hover.
 * @param {string | null} at
 * @param {string} [zone]
 */
export function relativeTime(at, zone, never = "Never") {
  if (!at) return h("span", "muted", never);
  const seconds = (Date.parse(at) - serverNow()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  const text = unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
  return h("time", { datetime: at, title: formatDateTime(at, zone) }, text);
}

const figures = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 6 });
const large = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });

/**
 * Rounded for reading.
 * @param {number} value
 */
export const formatNumber = (value) => (Math.abs(value) >= 1000 ? large : figures).format(value);

/** @param {unknown} value @param {string} [unit] */
export function formatValue(value, unit) {
  const text =
    typeof value === "number"
      ? formatNumber(value)
      : typeof value === "string"
        ? value
        : JSON.stringify(value);
  return unit ? `${text} ${unit}` : text;
}

/**
 * A field can be called `constructor`.
 * @param {Thing} thing
 * @param {string} field
 */
export const unitOf = (thing, field) =>
  Object.hasOwn(thing.units, field) ? thing.units[field] : "";

/** @param {number} count @param {string} noun */
export const formatCount = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/**
 * UTC for a zone that the server knows and this browser does not. Each view names the zone that it uses.
 * @param {string} zone
 */
export function supportedZone(zone) {
  try {
    return dateFormat(zone, {}) && zone;
  } catch {
    return "UTC";
  }
}
