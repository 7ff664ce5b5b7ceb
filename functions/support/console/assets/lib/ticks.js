// Where a chart's axes get their marks.

import { dateFormat, fromWallClock, toWallClock } from "./format.js";

const DAY = 864e5;
const MONTH = 30 * DAY;
const STEPS = [
  ...[1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map(
    (seconds) => seconds * 1000,
  ),
  ...[1, 2, 7, 14].map((days) => days * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 1200, 12000].map((months) => months * MONTH),
];

/**
 * Round values that take in `low` to `high`, with their texts.
 * @param {number} low
 * @param {number} high
 */
export function valueTicks(low, high) {
  const margin = high - low > Math.abs(high) * 1e-12 ? 0 : Math.abs(high) / 20 || 1;
  const rough = (high - low + 2 * margin) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const [first, last] = [Math.floor((low - margin) / step), Math.ceil((high + margin) / step)];
  const digits = Math.min(Math.max(0, -Math.floor(Math.log10(step))), 20);
  const format = new Intl.NumberFormat(
    undefined,
    step >= 1e12 || step < 1e-9 ? { notation: "scientific" } : { maximumFractionDigits: digits },
  );
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step + 0).map(
    (value) => ({
      value,
      text: format.format(value),
    }),
  );
}

/**
 * At most `most` round times of the zone's calendar.
 * @param {TimeRange} span
 * @param {string} zone
 * @param {number} most
 */
export function timeTicks({ from, to }, zone, most) {
  const step = STEPS.find((step) => (to - from) / step <= most) ?? STEPS[STEPS.length - 1];
  const start = new Date(toWallClock(from, zone));
  const [months, month] = [step / MONTH, start.getUTCFullYear() * 12 + start.getUTCMonth()];
  // Weeks start on Monday, and 1970 began on a Thursday.
  const monday = step >= 7 * DAY ? 4 * DAY : 0;
  const walls = Array.from({ length: most + 3 }, (_, index) =>
    months >= 1
      ? Date.UTC(2000, (Math.floor(month / months) + index) * months - 24000)
      : (Math.floor((Number(start) - monday) / step) + index) * step + monday,
  );
  /** @param {number} wall @returns {Intl.DateTimeFormatOptions} */
  const options = (wall) => {
    if (months >= 1) return new Date(wall).getUTCMonth() ? { month: "short" } : { year: "numeric" };
    return wall % DAY
      ? { timeStyle: step < 6e4 ? "medium" : "short" }
      : { month: "short", day: "numeric" };
  };
  const ticks = walls.map((wall) => ({
    at: fromWallClock(wall, zone),
    text: dateFormat("UTC", options(wall)).format(wall),
  }));
  return ticks.filter(({ at }, index) => from <= at && at <= to && at !== ticks[index + 1]?.at);
}
