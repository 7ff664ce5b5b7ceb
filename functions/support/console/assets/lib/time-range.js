// The stretch of time in the address: a preset that ends now, or `from` and `to`.

import { serverNow } from "./api.js";
import { h } from "./dom.js";
import { fromWallClock, toWallClock } from "./format.js";
import { field, input } from "./forms.js";

const [HOUR, DAY] = [36e5, 864e5];

/** Each with its length. Today has none: it starts at the domain's midnight. */
export const PRESETS = new Map([
  ["1h", HOUR],
  ["Today", 0],
  ["24h", DAY],
  ["7d", 7 * DAY],
  ["30d", 30 * DAY],
  ["1y", 365 * DAY],
]);

/** @param {URLSearchParams} params @param {string} zone @returns {TimeRange & {preset?: string}} */
export function rangeFromParams(params, zone) {
  const [from, to] = ["from", "to"].map((name) => Date.parse(params.get(name) ?? ""));
  if (from < to) return { from, to };
  const preset = [...PRESETS.keys()].find((name) => name === params.get("range")) ?? "24h";
  const [end, length] = [Math.ceil(serverNow() / 1000) * 1000 + 1000, PRESETS.get(preset)];
  return {
    from: length
      ? end - length
      : fromWallClock(Math.floor(toWallClock(serverNow(), zone) / DAY) * DAY, zone),
    to: end,
    preset,
  };
}

/** @param {TimeRange} span */
export const toIsoRange = ({ from, to }) => ({
  from: new Date(from).toISOString(),
  to: new Date(to).toISOString(),
});

/** @param {TimeRange} span @param {string} zone */
export function rangeFields(span, zone, required = true) {
  /** @param {string} label @param {"from" | "to"} name */
  const one = (label, name) =>
    field(
      label,
      input(name, new Date(toWallClock(span[name], zone)).toISOString().slice(0, 19), {
        type: "datetime-local",
        step: 1,
        required,
      }),
      zone,
    );
  return h("div", "columns", one("From", "from"), one("To", "to"));
}

/**
 * An end that was left empty is null.
 * @param {StringMap} values
 * @param {string} zone
 */
export function readRangeFields(values, zone) {
  const [from, to] = [values.from, values.to].map((text) =>
    text ? new Date(fromWallClock(Date.parse(`${text}Z`), zone)).toISOString() : null,
  );
  if (from && to && from >= to) throw new Error("The end must be after the start.");
  return { from, to };
}
