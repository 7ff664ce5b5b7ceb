// Fetches the aggregates that a chart draws, and splits them into segments at the gaps.

import { getJson } from "./api.js";
import { parseDuration, SECOND_MS } from "./durations.js";
import { toIsoRange } from "./time-range.js";

/** The strings that the API aggregates as numbers. */
const PLAIN_DECIMAL = /^\s*-?(0|[1-9]\d*)(\.\d+)?\s*$/;
/** Gap detection looks at this many points on each side. */
const NEIGHBOURS = 5;

/**
 * Converts a JSON value to a number, or to NaN. A large integer from `parseJson` is rounded.
 * @param {unknown} value
 */
function toNumber(value) {
  if (typeof value === "number") return value;
  return value ? Number(JSON.stringify(value)) : Number.NaN;
}

/** @param {unknown} value */
export function isChartable(value) {
  if (typeof value === "string") return PLAIN_DECIMAL.test(value);
  return typeof value === "boolean" || Number.isFinite(toNumber(value));
}

/** @param {number[]} values */
const median = (values) => values.sort((a, b) => a - b)[Math.floor((values.length - 1) / 2)];

/**
 * Whether the line breaks before a point. Where buckets hold several readings, any empty bucket is
 * a gap. Where readings are sparser, only an interval far longer than the nearby intervals is a
 * gap.
 * @param {ChartPoint[]} points
 * @param {number} index
 * @param {number} bucketMs
 */
function hasGapBefore(points, index, bucketMs) {
  const interval = points[index].time - points[index - 1].time;
  if (interval <= 1.5 * bucketMs) return false;
  const start = Math.max(index - NEIGHBOURS, 0);
  const end = Math.min(index + NEIGHBOURS + 1, points.length);
  if (median(points.slice(start, end).map((point) => point.count)) >= 3) return true;
  const nearbyIntervals = [];
  for (let other = Math.max(start, 1); other < end; other++) {
    nearbyIntervals.push(points[other].time - points[other - 1].time);
  }
  return interval > 2.5 * median(nearbyIntervals);
}

/**
 * @param {ChartPoint[]} points
 * @param {number} bucketMs
 */
function splitAtGaps(points, bucketMs) {
  /** @type {ChartPoint[][]} */
  const segments = [];
  for (const [index, point] of points.entries()) {
    if (index === 0 || hasGapBefore(points, index, bucketMs)) segments.push([]);
    segments[segments.length - 1].push(point);
  }
  return segments;
}

/**
 * The points of one field. Buckets in which the field has no number are left out.
 * @param {JsonObject[]} buckets
 * @param {string} field
 * @returns {ChartPoint[]}
 */
function fieldPoints(buckets, field) {
  const points = buckets.map((bucket) => ({
    time: Date.parse(String(bucket.timestamp)),
    mean: toNumber(bucket[`${field}.mean`]),
    min: toNumber(bucket[`${field}.min`]),
    max: toNumber(bucket[`${field}.max`]),
    count: toNumber(bucket[`${field}.count`]),
  }));
  return points.filter((point) => Number.isFinite(point.mean));
}

/**
 * Fetches a thing's aggregates. `segmentsByField` is in the order of `fields`.
 * @param {ThingPaths} paths
 * @param {{fields: string[], range: TimeRange, points: number}} query
 * @param {AbortSignal} signal
 */
export async function fetchSegments(paths, { fields, range, points }, signal) {
  const params = { field: fields, fn: "mean,min,max,count", points, ...toIsoRange(range) };
  /** @type {Page<JsonObject>} */
  let page = await getJson(paths.aggregate, params, signal);
  const every = page.every ?? "1s";
  const buckets = page.items;
  while (page.next) {
    page = await getJson(paths.aggregate, { ...params, cursor: page.next }, signal);
    buckets.push(...page.items);
  }
  const bucketMs = parseDuration(every).seconds * SECOND_MS;
  const segmentsByField = fields.map((field) => splitAtGaps(fieldPoints(buckets, field), bucketMs));
  return { every, bucketMs, segmentsByField, warnings: page.warnings ?? [] };
}
