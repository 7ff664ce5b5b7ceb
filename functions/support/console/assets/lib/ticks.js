// Chooses the tick marks of a chart's axes.

import { DAY_MS, MINUTE_MS, SECOND_MS } from "./durations.js";
import { dateFormat, fromWallClock, toWallClock } from "./format.js";

/** A nominal length. Steps of a month or more follow the calendar. */
const MONTH_MS = 30 * DAY_MS;
/** The possible distances between time ticks, in ascending order. */
const TIME_STEPS = [
  ...[1, 5, 15, 30].map((seconds) => seconds * SECOND_MS),
  ...[1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE_MS),
  ...[1, 2, 7, 14].map((days) => days * DAY_MS),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 1200, 12000].map((months) => months * MONTH_MS),
];

/**
 * The smallest step of at least `minimum` that is 1, 2 or 5 times a power of ten.
 * @param {number} minimum
 */
export function roundStep(minimum) {
  const power = 10 ** Math.floor(Math.log10(minimum));
  return power * ([1, 2, 5].find((factor) => factor * power >= minimum) ?? 10);
}

/** @param {number} step */
function valueFormat(step) {
  if (step >= 1e12 || step < 1e-9)
    return new Intl.NumberFormat(undefined, { notation: "scientific" });
  const maximumFractionDigits = Math.max(0, -Math.floor(Math.log10(step)));
  return new Intl.NumberFormat(undefined, { maximumFractionDigits });
}

/**
 * Evenly spaced round values that cover `low` to `high`, with their labels.
 * @param {number} low
 * @param {number} high
 * @param {number} steps About how many steps there are.
 */
export function valueTicks(low, high, steps = 4) {
  // A constant series needs a margin, or its axis would have no height.
  const varies = high - low > Math.abs(high) * 1e-12;
  const margin = varies ? 0 : Math.abs(high) / 20 || 1;
  const step = roundStep((high - low + 2 * margin) / steps);
  const first = Math.floor((low - margin) / step);
  const last = Math.ceil((high + margin) / step);
  const format = valueFormat(step);
  return Array.from({ length: last - first + 1 }, (_, index) => {
    // Adding 0 turns -0 into 0.
    const value = (first + index) * step + 0;
    return { value, text: format.format(value) };
  });
}

/**
 * The round wall-clock time that is `index` steps after the last one at or before `start`.
 * @param {number} start
 * @param {number} step
 * @param {number} index
 */
function tickWallClock(start, step, index) {
  if (step >= MONTH_MS) {
    const monthsPerStep = step / MONTH_MS;
    const date = new Date(start);
    const startMonth = date.getUTCFullYear() * 12 + date.getUTCMonth();
    const month = (Math.floor(startMonth / monthsPerStep) + index) * monthsPerStep;
    // The month is counted from 2000, because `Date.UTC` takes the year 0 to mean 1900.
    return Date.UTC(2000, month - 2000 * 12);
  }
  // Weeks start on Monday, and 1970 began on a Thursday.
  const origin = step >= 7 * DAY_MS ? 4 * DAY_MS : 0;
  return (Math.floor((start - origin) / step) + index) * step + origin;
}

/**
 * @param {number} wallClock
 * @param {number} step
 * @returns {Intl.DateTimeFormatOptions}
 */
function timeLabelOptions(wallClock, step) {
  if (step >= MONTH_MS) {
    const isJanuary = new Date(wallClock).getUTCMonth() === 0;
    return isJanuary ? { year: "numeric" } : { month: "short" };
  }
  if (wallClock % DAY_MS === 0) return { month: "short", day: "numeric" };
  return { timeStyle: step < MINUTE_MS ? "medium" : "short" };
}

/**
 * Round times in the zone's calendar that divide the range into at most `maxSteps`, with their
 * labels.
 * @param {TimeRange} range
 * @param {string} zone
 * @param {number} maxSteps
 */
export function timeTicks({ from, to }, zone, maxSteps) {
  const longestStep = TIME_STEPS[TIME_STEPS.length - 1];
  const step = TIME_STEPS.find((length) => (to - from) / length <= maxSteps) ?? longestStep;
  const start = toWallClock(from, zone);
  const ticks = Array.from({ length: maxSteps + 3 }, (_, index) => {
    const wallClock = tickWallClock(start, step, index);
    const text = dateFormat("UTC", timeLabelOptions(wallClock, step)).format(wallClock);
    return { time: fromWallClock(wallClock, zone), text };
  });
  // A time that daylight saving skips can fall on the same instant as the next tick.
  return ticks.filter(
    ({ time }, index) => from <= time && time <= to && time !== ticks[index + 1]?.time,
  );
}
