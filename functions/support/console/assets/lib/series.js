// Fetches what a chart draws, and finds the gaps in it.

import { getJson } from "./api.js";
import { toIsoRange } from "./time-range.js";

/** @type {Record<string, number>} */
const SECONDS = { s: 1, m: 60, h: 3600, d: 86400, w: 604800, mo: 2629746, y: 31556952 };
const FIGURES = ["mean", "min", "max", "count"];

/**
 * Also an integer that no double holds, which a chart may round.
 * @param {unknown} value
 */
const numeric = (value) =>
  typeof value === "number" ? value : value ? Number(JSON.stringify(value)) : Number.NaN;

/** The text that the API counts as a number. */
const PLAIN_DECIMAL = /^\s*-?(0|[1-9]\d*)(\.\d+)?\s*$/;

/** @param {unknown} value */
export const isChartable = (value) =>
  typeof value === "string"
    ? PLAIN_DECIMAL.test(value)
    : typeof value === "boolean" || Number.isFinite(numeric(value));

/** @param {number[]} values */
const median = (values) => values.sort((a, b) => a - b)[(values.length - 1) >> 1];

/**
 * Where readings are closer than the buckets, any empty bucket is a gap. Where they are not, only a wait well over the
 * usual one nearby is.
 * @param {ChartPoint[]} points @param {number} bucket
 */
function runsOf(points, bucket) {
  const waits = points.map((point, index) =>
    index ? point.at - points[index - 1].at : Number.POSITIVE_INFINITY,
  );
  /** @type {ChartPoint[][]} */
  const runs = [];
  points.forEach((point, index) => {
    const isGap = () => {
      const [start, end] = [Math.max(index - 5, 0), index + 6];
      const isDense = median(points.slice(start, end).map((near) => near.count)) >= 3;
      return isDense || waits[index] > 2.5 * median(waits.slice(start || 1, end));
    };
    if (!index || (waits[index] > 1.5 * bucket && isGap())) runs.push([]);
    runs[runs.length - 1].push(point);
  });
  return runs;
}

/**
 * @param {string} path The thing's.
 * @param {string[]} fields
 * @param {TimeRange} span
 * @param {number} points
 * @param {AbortSignal} signal
 */
export async function fetchRuns(path, fields, span, points, signal) {
  const params = { field: fields, fn: FIGURES.join(","), points, ...toIsoRange(span) };
  /** @type {Page<JsonObject>} */
  let page = await getJson(`${path}/metrics/aggregate`, params, signal);
  const [every, items] = [page.every ?? "1s", page.items];
  while (page.next) {
    page = await getJson(`${path}/metrics/aggregate`, { ...params, cursor: page.next }, signal);
    items.push(...page.items);
  }
  const bucket = Number.parseInt(every, 10) * SECONDS[every.replace(/\d+/, "")] * 1000;
  const times = items.map((item) => Date.parse(String(item.timestamp)));
  const runs = fields.map((field) => {
    const found = items.map((item, index) => {
      const [mean, min, max, count] = FIGURES.map((figure) => numeric(item[`${field}.${figure}`]));
      return { at: times[index], mean, min, max, count };
    });
    return runsOf(
      found.filter((point) => Number.isFinite(point.mean)),
      bucket,
    );
  });
  return { every, bucket, runs, warnings: page.warnings ?? [] };
}
