// The stretch of time in the address: a preset that ends now, or `from` and `to`.

import { now } from "./api.js";
import { h } from "./dom.js";
import { fromWall, toWall } from "./format.js";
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

/** @param {URLSearchParams} params @param {string} zone @returns {Span & {preset?: string}} */
export function spanOf(params, zone) {
  const [from, to] = ["from", "to"].map((name) => Date.parse(params.get(name) ?? ""));
  if (from < to) return { from, to };
  const preset = [...PRESETS.keys()].find((name) => name === params.get("range")) ?? "24h";
  const [end, length] = [Math.ceil(now() / 1000) * 1000 + 1000, PRESETS.get(preset)];
  return {
    from: length ? end - length : fromWall(Math.floor(toWall(now(), zone) / DAY) * DAY, zone),
    to: end,
    preset,
  };
}

/** @param {Span} span */
export const isoSpan = ({ from, to }) => ({
  from: new Date(from).toISOString(),
  to: new Date(to).toISOString(),
});

/** @param {Span} span @param {string} zone */
export function spanFields(span, zone, required = true) {
  /** @param {string} label @param {"from" | "to"} name */
  const one = (label, name) =>
    field(
      label,
      input(name, new Date(toWall(span[name], zone)).toISOString().slice(0, 19), {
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
 * @param {Values} values
 * @param {string} zone
 */
export function readSpan(values, zone) {
  const [from, to] = [values.from, values.to].map((text) =>
    text ? new Date(fromWall(Date.parse(`${text}Z`), zone)).toISOString() : null,
  );
  if (from && to && from >= to) throw new Error("The end must be after the start.");
  return { from, to };
}
