// The aggregate functions that the console offers, and the units of their results.

/** Each function's name in the API, and its text. */
export const FUNCTIONS = new Map([
  ["mean", "Mean"],
  ["time_mean", "Mean over time"],
  ["increase", "Use (increase of a meter)"],
  ["min", "Lowest"],
  ["max", "Highest"],
  ["median", "Median"],
  ["p95", "95th percentile"],
  ["sum", "Sum"],
  ["integral", "Integral (W to Wh)"],
  ["last", "Last value"],
  ["count", "Number of readings"],
  ["circular_mean", "Mean direction"],
  ["time_above", "Time above a limit"],
  ["time_below", "Time below a limit"],
  ["coverage", "Time with data"],
  ["max_gap", "Longest gap"],
]);

/** @param {string} fn */
export const needsThreshold = (fn) => ["time_above", "time_below"].includes(fn);

/**
 * Whether the API gives the result in seconds.
 * @param {string} fn
 */
export const isDuration = (fn) => needsThreshold(fn) || ["coverage", "max_gap"].includes(fn);

/**
 * Whether the results of several periods add up to the result of the whole range.
 * @param {string} fn
 */
export const isAdditive = (fn) =>
  needsThreshold(fn) || ["increase", "sum", "integral", "count", "coverage"].includes(fn);

/**
 * A function's text without its explanation, such as "Use".
 * @param {string} fn
 */
export const functionName = (fn) => FUNCTIONS.get(fn)?.replace(/ \(.*/, "") ?? fn;

/**
 * The unit of a function's result.
 * @param {string} fn
 * @param {string} [unit] The field's unit.
 */
export function resultUnit(fn, unit) {
  if (isDuration(fn)) return "s";
  if (fn === "count" || !unit) return "";
  if (fn !== "integral") return unit;
  if (unit.endsWith("/h")) return unit.slice(0, -"/h".length);
  return /^[mkMG]?(W|A|VA|var)$/.test(unit) ? `${unit}h` : `${unit}·h`;
}
