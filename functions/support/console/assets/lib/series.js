// Fetches the aggregates that a chart draws, and splits them into segments at the gaps.

import { getJson } from "./api.js";
import { parseDuration, SECOND_MS } from "./durations.js";
import { PLAIN_DECIMAL } from "./fields.js";
import { toIsoRange } from "./time-range.js";

/** Gap detection looks at this many points on each side. */
const NEIGHBOURS = 5;

/**
 * Converts a JSON value to a number, or to NaN. A large integer from `parseJson` is rounded.
 * @param {unknown} value
 */
export function toNumber(value) {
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
 * Splits points into the runs that a chart draws as unbroken lines.
 * @param {ChartPoint[]} points
 * @param {number} bucketMs
 */
export function splitAtGaps(points, bucketMs) {
  /** @type {ChartPoint[][]} */
  const segments = [];
  for (const [index, point] of points.entries()) {
    if (index === 0 || hasGapBefore(points, index, bucketMs)) segments.push([]);
    segments[segments.length - 1].push(point);
  }
  return segments;
}

/** @typedef {ChartPoint & {timeMean: number}} Bucket */

/**
 * One field's aggregates. Each that a bucket lacks is NaN.
 * @param {JsonObject[]} items
 * @param {string} field
 * @returns {Bucket[]}
 */
function fieldBuckets(items, field) {
  return items.map((item) => ({
    time: Date.parse(String(item.timestamp)),
    mean: toNumber(item[`${field}.mean`]),
    timeMean: toNumber(item[`${field}.time_mean`]),
    min: toNumber(item[`${field}.min`]),
    max: toNumber(item[`${field}.max`]),
    count: toNumber(item[`${field}.count`]) || 0,
  }));
}

/**
 * The line of a field whose settings say what holds between readings. It also runs through buckets
 * that have no reading.
 * @param {Bucket[]} buckets
 * @param {number} bucketMs
 */
function continuousSegments(buckets, bucketMs) {
  const points = buckets.map(({ time, mean, timeMean, min, max, count }) => {
    const value = Number.isFinite(timeMean) ? timeMean : mean;
    const band = Number.isFinite(mean) ? { min, max } : { min: value, max: value };
    return { time, mean: value, count, ...band };
  });
  return splitAtGaps(
    points.filter((point) => Number.isFinite(point.mean)),
    bucketMs,
  );
}

/**
 * The line through the buckets that have readings. Several readings in a bucket are weighted by
 * time, so that a burst of them does not outweigh the quiet hours around it.
 * @param {Bucket[]} buckets
 * @param {number} bucketMs
 */
function readingSegments(buckets, bucketMs) {
  const withReadings = buckets.filter((bucket) => Number.isFinite(bucket.mean));
  const points = withReadings.map((bucket, index) => {
    const { timeMean, min, max } = bucket;
    // After an outage, the mean over time still includes the last value from before the outage.
    const isOutdated =
      (timeMean < min || timeMean > max) &&
      (index === 0 || hasGapBefore(withReadings, index, bucketMs));
    const isWeighted = min < max && Number.isFinite(timeMean) && !isOutdated;
    return isWeighted ? { ...bucket, mean: timeMean } : bucket;
  });
  return splitAtGaps(points, bucketMs);
}

/**
 * Fetches every page of a thing's aggregates.
 * @param {ThingPaths} paths
 * @param {QueryParams} params
 * @param {AbortSignal} signal
 */
async function fetchAggregates(paths, params, signal) {
  /** @type {Page<JsonObject>} */
  let page = await getJson(paths.aggregate, params, signal);
  const { items, every = "1s", warnings = [] } = page;
  while (page.next) {
    page = await getJson(paths.aggregate, { ...params, cursor: page.next }, signal);
    items.push(...page.items);
    warnings.push(...(page.warnings ?? []));
  }
  return { items, every, warnings };
}

/**
 * Fetches the lines of a thing's fields.
 * @param {ThingPaths} paths
 * @param {{fields: string[], range: TimeRange, points: number, raw: boolean}} query
 * @param {AbortSignal} signal
 */
export async function fetchValues(paths, { fields, range, points, raw }, signal) {
  const fn = "mean,time_mean,min,max,count";
  const params = { field: fields, fn, points, raw, ...toIsoRange(range) };
  const { items, every, warnings } = await fetchAggregates(paths, params, signal);
  const bucketMs = parseDuration(every).seconds * SECOND_MS;
  /**
   * @param {string} field
   * @param {FieldSettings} settings
   */
  const segmentsOf = (field, { interpolation, hold }) => {
    const toSegments = interpolation || hold ? continuousSegments : readingSegments;
    return toSegments(fieldBuckets(items, field), bucketMs);
  };
  return { every, bucketMs, segmentsOf, warnings };
}

/**
 * Fetches how much a thing's counters grew in each period.
 * @param {ThingPaths} paths
 * @param {{fields: string[], range: TimeRange, every: string, zone: string}} query
 * @param {AbortSignal} signal
 */
export async function fetchUse(paths, { fields, range, every, zone }, signal) {
  const params = { field: fields, fn: "increase", every, tz: zone, ...toIsoRange(range) };
  const { items, warnings } = await fetchAggregates(paths, params, signal);
  /** @param {string} field */
  const segmentsOf = (field) => {
    const points = items.map((item) => {
      const use = toNumber(item[`${field}.increase`]);
      return { time: Date.parse(String(item.timestamp)), mean: use, min: use, max: use, count: 1 };
    });
    return [points.filter((point) => Number.isFinite(point.mean))];
  };
  return { segmentsOf, warnings };
}
