// The question of the Analysis page: how the URL holds it, and the aggregate query that it makes.

import { DEFAULT_RANGE, resolveRange } from "./calendar.js";
import { parseDuration, SECOND_MS } from "./durations.js";
import { needsThreshold } from "./functions.js";
import { toIsoRange } from "./time-range.js";

const MAX_PERIODS = 1000;
/** @type {[string, string][]} */
export const DAY_OPTIONS = [
  ["", "Every day"],
  ["mon-fri", "Monday to Friday"],
  ["mon-sat", "Monday to Saturday"],
  ["sun-thu", "Sunday to Thursday"],
  ["sat-sun", "Saturday and Sunday"],
];

/**
 * @param {URLSearchParams} params
 * @returns {Question}
 */
export function questionFromParams(params) {
  /** @param {string} name */
  const text = (name) => params.get(name) ?? "";
  return {
    label: params.getAll("label"),
    by: params.has("by") ? params.getAll("by") : ["thing"],
    field: text("field"),
    fn: text("fn") || "mean",
    threshold: text("threshold"),
    range: text("range") || DEFAULT_RANGE,
    first: text("first"),
    last: text("last"),
    every: text("every"),
    offset: text("offset"),
    days: text("days"),
    start: text("start"),
    end: text("end"),
    top: text("top"),
    bottom: text("bottom"),
  };
}

/**
 * The keys of the labels that the question groups by.
 * @param {Question} question
 */
export const groupingKeys = ({ by }) => by.flatMap((part) => part.match(/^label:(.*)/s)?.[1] ?? []);

/**
 * The weekly window in the API's notation, such as `mon-fri,08:00-15:00`.
 * @param {Pick<Question, "days" | "start" | "end">} question
 */
export function weeklyWindow({ days, start, end }) {
  const hours = (start || end) && `${start || "00:00"}-${!end || end === "00:00" ? "24:00" : end}`;
  return [days, hours].filter(Boolean).join(",");
}

/**
 * The question's range, and the parameters of its query. Throws an error if it cannot be asked.
 * @param {Question} question
 * @param {string} zone
 */
export function toQuery(question, zone) {
  const { label, field, fn, threshold, every, offset, top, bottom } = question;
  const range = resolveRange(question, zone);
  const bucketMs = parseDuration(every).seconds * SECOND_MS;
  if ((range.to - range.from) / bucketMs > MAX_PERIODS) {
    throw new Error(
      `The table can have ${MAX_PERIODS.toLocaleString()} periods. ` +
        "Choose longer periods or a shorter range.",
    );
  }
  /** @type {QueryParams} */
  const params = {
    label,
    field,
    fn,
    every,
    offset,
    top,
    bottom,
    ...toIsoRange(range),
    tz: zone,
    threshold: needsThreshold(fn) && threshold,
    during: weeklyWindow(question),
    by: question.by.filter((part) => part !== "all").join(","),
  };
  return { range, params };
}
