// The time range of a chart or a download. In the URL it is a preset that ends now, or `from` and
// `to`.

import { serverNow } from "./api.js";
import { h } from "./dom.js";
import { DAY_MS, HOUR_MS, SECOND_MS } from "./durations.js";
import { fromWallClock, toWallClock } from "./format.js";
import { field, input } from "./forms.js";

/**
 * The length of each preset. "Today" has no fixed length: it starts at midnight in the domain's
 * zone.
 */
export const PRESETS = new Map([
  ["1h", HOUR_MS],
  ["Today", null],
  ["24h", DAY_MS],
  ["7d", 7 * DAY_MS],
  ["30d", 30 * DAY_MS],
  ["1y", 365 * DAY_MS],
]);

/** @param {string} zone */
function startOfToday(zone) {
  const midnight = Math.floor(toWallClock(serverNow(), zone) / DAY_MS) * DAY_MS;
  return fromWallClock(midnight, zone);
}

/**
 * @param {URLSearchParams} params
 * @param {string} zone
 * @returns {TimeRange & {preset?: string}}
 */
export function rangeFromParams(params, zone) {
  const from = Date.parse(params.get("from") ?? "");
  const to = Date.parse(params.get("to") ?? "");
  if (from < to) return { from, to };
  const preset = [...PRESETS.keys()].find((name) => name === params.get("range")) ?? "24h";
  const length = PRESETS.get(preset);
  const end = (Math.ceil(serverNow() / SECOND_MS) + 1) * SECOND_MS;
  return { from: length ? end - length : startOfToday(zone), to: end, preset };
}

/** @param {TimeRange} range */
export const toIsoRange = ({ from, to }) => ({
  from: new Date(from).toISOString(),
  to: new Date(to).toISOString(),
});

/**
 * An instant as the value of a `timeField`.
 * @param {number} instant
 * @param {string} zone
 */
export const timeValue = (instant, zone) =>
  new Date(toWallClock(instant, zone)).toISOString().slice(0, 19);

/**
 * An input that shows an instant as a wall-clock time in `zone`.
 * @param {string} label
 * @param {string} name
 * @param {number | undefined} instant
 * @param {string} zone
 */
export function timeField(label, name, instant, zone, { required = true } = {}) {
  const value = instant === undefined ? "" : timeValue(instant, zone);
  return field(label, input(name, value, { type: "datetime-local", step: 1, required }), zone);
}

/**
 * Reads the input of a `timeField` as an ISO timestamp.
 * @param {string} text
 * @param {string} zone
 */
export const readTime = (text, zone) =>
  new Date(fromWallClock(Date.parse(`${text}Z`), zone)).toISOString();

/**
 * The From and To inputs, which show wall-clock times in `zone`.
 * @param {Partial<TimeRange>} range
 * @param {string} zone
 */
export function rangeFields({ from, to }, zone, options = { required: true }) {
  const fromField = timeField("From", "from", from, zone, options);
  return h("div", "columns", fromField, timeField("To", "to", to, zone, options));
}

/**
 * Reads the inputs of `rangeFields` as ISO timestamps. An empty input gives null.
 * @param {StringMap} values
 * @param {string} zone
 */
export function readRangeFields(values, zone) {
  const from = values.from ? readTime(values.from, zone) : null;
  const to = values.to ? readTime(values.to, zone) : null;
  if (from && to && from >= to) throw new Error("The end must be after the start.");
  return { from, to };
}
