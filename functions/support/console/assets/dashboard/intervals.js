// How long a widget waits until it reads its data again. docs/console-dashboards.md lists the same
// intervals.

import { ApiError, serverNow } from "../lib/api.js";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../lib/durations.js";
import { toWallClock } from "../lib/format.js";
import { showsLatest, usesRange } from "./kinds.js";
import { isPast, wallClockRange } from "./ranges.js";

export const DEFINITION_INTERVAL_MS = 5 * MINUTE_MS;
const LATEST_INTERVAL_MS = 30 * SECOND_MS;
/** For a widget that shows latest values and also reads its range, for a trend or for tracks. */
const MAX_MIXED_INTERVAL_MS = 2 * MINUTE_MS;
const LONGEST_INTERVAL_MS = HOUR_MS;
const RANGE_INTERVALS = [
  { maxDays: 2, intervalMs: MINUTE_MS },
  { maxDays: 8, intervalMs: 5 * MINUTE_MS },
  { maxDays: 32, intervalMs: 15 * MINUTE_MS },
];
const FIRST_RETRY_MS = 5 * SECOND_MS;
const LAST_RETRY_MS = MINUTE_MS;
const REFUSED_RETRY_MS = 5 * MINUTE_MS;
/** The server's clock can be a little behind ours. */
const AFTER_MIDNIGHT_MS = 10 * SECOND_MS;

/**
 * @param {import("./ranges.js").Period} period
 * @param {string} zone
 */
function rangeInterval(period, zone) {
  if (isPast(period, zone)) return LONGEST_INTERVAL_MS;
  const { from, to } = wallClockRange(period, zone);
  const step = RANGE_INTERVALS.find(({ maxDays }) => to - from <= maxDays * DAY_MS);
  return step?.intervalMs ?? LONGEST_INTERVAL_MS;
}

/**
 * A control also asks for refreshes of its own while a change is pending.
 * @param {Widget} widget
 * @param {import("./ranges.js").Period} period
 * @param {string} zone
 */
export function refreshInterval(widget, period, zone) {
  if (!usesRange(widget)) return LATEST_INTERVAL_MS;
  // A range such as "last month" can mean other days after midnight.
  const untilMidnight = DAY_MS - (toWallClock(serverNow(), zone) % DAY_MS) + AFTER_MIDNIGHT_MS;
  const longest = showsLatest(widget) ? MAX_MIXED_INTERVAL_MS : untilMidnight;
  return Math.min(rangeInterval(period, zone), longest);
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : 0);

/**
 * Whether the same request may succeed later: after an outage, a restart or a rate limit.
 * @param {unknown} error
 */
export function isTemporary(error) {
  const status = statusOf(error);
  return status === 0 || status === 408 || status === 429 || status >= 500;
}

/**
 * The wait before a retry. It has a random part, so that many screens do not all retry at once.
 * @param {unknown} error
 * @param {number} failures How many requests in a row have failed.
 */
export function retryInterval(error, failures) {
  if (!isTemporary(error)) return REFUSED_RETRY_MS;
  const backOff = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LAST_RETRY_MS);
  const asked = error instanceof ApiError ? error.retryAfterSeconds * SECOND_MS : 0;
  return Math.max(backOff, asked) + Math.random() * FIRST_RETRY_MS;
}
