// Asks the API a question of the Analysis page, and arranges the reply as groups by periods.

import { ApiError, getJson, serverNow } from "./api.js";
import { periodHeadings } from "./calendar.js";
import { csvFile, textCell, valueCell } from "./csv.js";
import { UNIT_SECONDS } from "./durations.js";
import { distinctThingNames, isStale, settingsOf } from "./fields.js";
import { formatDateTime } from "./format.js";
import { functionName, isAdditive, isDuration, resultUnit } from "./functions.js";
import { groupingKeys, toQuery } from "./question.js";
import { commonSettings, compareText, labelOf } from "./things.js";

/**
 * The things that a question selects, with what is known about their fields.
 * @typedef {object} Subjects
 * @property {Thing[]} things
 * @property {Map<string, ThingFields>} fieldsByThing
 * @property {Map<string, LatestValues>} latestByThing
 */

/**
 * @typedef {JsonObject & {
 *   timestamp: string, thing?: string, label?: string | null, labels?: Record<string, string | null>
 * }} Bucket
 */

/**
 * `id` is a thing's name, or the value of each label. `values` is by the start of the period.
 * @typedef {{id: (string | null)[], things: Thing[], values: Map<number, unknown>}} Group
 */

const MAX_RESULTS = 200_000;
const MAX_STOPPED_NAMED = 5;
/** Sums of doubles are wrong in their last digits. */
const SIGNIFICANT_DIGITS = 14;

/**
 * @param {DomainContext} context
 * @param {QueryParams} params
 */
async function fetchBuckets({ paths, signal }, params) {
  /** @type {Bucket[]} */
  const buckets = [];
  /** @type {Set<string>} */
  const warnings = new Set();
  /** @type {string | null} */
  let cursor = null;
  do {
    /** @type {Page<Bucket>} */
    const page = await getJson(paths.aggregate, { ...params, cursor }, signal);
    buckets.push(...page.items);
    for (const warning of page.warnings ?? []) warnings.add(warning);
    if (buckets.length > MAX_RESULTS) {
      throw new Error(
        `The table can have ${MAX_RESULTS.toLocaleString()} figures. ` +
          "Choose fewer things, longer periods or a shorter range.",
      );
    }
    cursor = page.next;
  } while (cursor);
  return { buckets, warnings: [...warnings] };
}

/**
 * The groups in the order of the reply. Unless they are ranked, a group that has the field but no
 * result is included too, so that a meter that has stopped does not go unnoticed.
 * @param {Question} question
 * @param {Bucket[]} buckets
 * @param {Subjects} subjects
 */
function collectGroups(question, buckets, { things, latestByThing }) {
  const { field, fn, by, every } = question;
  const keys = groupingKeys(question);
  /** @type {Map<string, Group>} */
  const groups = new Map();
  /** @param {Group["id"]} id */
  const groupOf = (id) => {
    /** @type {Group} */
    const group = groups.get(JSON.stringify(id)) ?? { id, things: [], values: new Map() };
    groups.set(JSON.stringify(id), group);
    return group;
  };
  for (const bucket of buckets) {
    const value = bucket[`${field}.${fn}`];
    if (value === undefined || value === null) continue;
    const labels = keys.map((key) => (bucket.labels ? bucket.labels[key] : bucket.label) ?? null);
    const { values } = groupOf(bucket.thing ? [bucket.thing] : labels);
    values.set(every ? Date.parse(bucket.timestamp) : 0, value);
  }
  const isRanked = question.top || question.bottom;
  for (const thing of things) {
    const id = by.includes("thing") ? [thing.thing] : keys.map((key) => labelOf(thing, key));
    const latest = latestByThing.get(thing.thing);
    const hasField = latest && Object.hasOwn(latest.fields, field);
    if (latest && !hasField) continue;
    if (groups.has(JSON.stringify(id)) || (hasField && !isRanked)) groupOf(id).things.push(thing);
  }
  return [...groups.values()];
}

/**
 * Warns of things that stopped reporting before the range ended, since their amounts are too low.
 * @param {Question} question
 * @param {TimeRange} range
 * @param {Subjects} subjects
 * @param {string} zone
 */
function stoppedWarnings({ field, fn }, range, { things, latestByThing, fieldsByThing }, zone) {
  if (!isAdditive(fn)) return [];
  const names = distinctThingNames(things);
  const stopped = [...latestByThing.values()].flatMap(({ thing, fields }) => {
    if (!Object.hasOwn(fields, field)) return [];
    const { timestamp } = fields[field];
    const hasStopped = isStale(timestamp, settingsOf(fieldsByThing.get(thing), field));
    if (!hasStopped || Date.parse(timestamp) >= range.to) return [];
    return `${names.get(thing) ?? thing} (${formatDateTime(timestamp, zone)})`;
  });
  if (!stopped.length) return [];
  const more = stopped.length - MAX_STOPPED_NAMED;
  const list = `${stopped.slice(0, MAX_STOPPED_NAMED).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
  return [`The figures may be too low, because the last value of these things is old: ${list}.`];
}

/**
 * The API refuses to combine different units, and names its own parameters as the remedy. This
 * gives that refusal in the words of the page, and leaves any other error as it is.
 * @param {unknown} error
 */
function inPageWords(error) {
  if (!(error instanceof ApiError) || !error.message.includes("things of one unit")) return error;
  const [, parameter, cause] = error.message.match(/^`(\w+)`: (.*);/s) ?? [];
  if (!cause) return error;
  const remedy =
    parameter === "by"
      ? "Make rows by a further label that tells them apart, or choose things of one kind."
      : "Under Things, choose a label that only things of one kind have.";
  return new Error(`${cause}. ${remedy}`);
}

/**
 * How a result is shown. Durations are shown in hours.
 * @param {string} fn
 * @param {FieldSettings} settings The field's settings.
 * @returns {FieldSettings}
 */
function resultSettings(fn, { unit, decimals }) {
  if (isDuration(fn)) return { unit: "h", decimals: 2 };
  return { unit: resultUnit(fn, unit), decimals: fn === "count" ? 0 : decimals };
}

/**
 * A group's value in each period, and their total if `withTotal` is set.
 * @param {Group} group
 * @param {number[]} starts
 * @param {{fn: string, withTotal: boolean}} options
 */
function rowValues(group, starts, { fn, withTotal }) {
  const values = starts.map((start) => group.values.get(start));
  if (withTotal) {
    // A large integer from `parseJson` is an object, whose JSON text is the number.
    const numbers = [...group.values.values()].map((value) => Number(JSON.stringify(value)));
    const total = numbers.reduce((sum, value) => sum + value, 0);
    values.push(numbers.length ? Number(total.toPrecision(SIGNIFICANT_DIGITS)) : undefined);
  }
  if (!isDuration(fn)) return values;
  return values.map((value) => (typeof value === "number" ? value / UNIT_SECONDS.h : value));
}

/**
 * @param {DomainContext} context
 * @param {Question} question
 * @param {Subjects} subjects
 * @returns {Promise<Answer>}
 */
export async function fetchAnswer(context, question, subjects) {
  const zone = context.domain.timezone;
  const { field, fn, every } = question;
  const { range, params } = toQuery(question, zone);
  const { buckets, warnings } = await fetchBuckets(context, params).catch((error) => {
    throw inPageWords(error);
  });
  const groups = collectGroups(question, buckets, subjects);
  const starts = [...new Set(groups.flatMap((group) => [...group.values.keys()]))];
  starts.sort((a, b) => a - b);
  const withTotal = isAdditive(fn) && starts.length > 1;
  const keys = groupingKeys(question);
  const thingNames = distinctThingNames(subjects.things);
  /** @param {Thing[]} things */
  const settingsFor = (things) =>
    commonSettings(things.map(({ thing }) => settingsOf(subjects.fieldsByThing.get(thing), field)));

  const rows = groups.map((group) => {
    const thing = (!keys.length && group.id[0]) || undefined;
    const labels = group.id.map((value, position) => value ?? `No ${keys[position]}`);
    const oneName = thing ? (thingNames.get(thing) ?? thing) : "All together";
    return {
      thing,
      names: keys.length ? labels : [oneName],
      settings: resultSettings(fn, settingsFor(group.things)),
      values: rowValues(group, starts, { fn, withTotal }),
    };
  });
  if (!question.top && !question.bottom) {
    rows.sort((a, b) => compareText(a.names.join("\n"), b.names.join("\n")));
  }
  const periods = every
    ? periodHeadings(starts, question, range, zone)
    : starts.map(() => `${functionName(fn)}${range.to > serverNow() ? " (so far)" : ""}`);
  const fieldName = settingsFor(groups.flatMap((group) => group.things)).name || field;
  return {
    title: `${fieldName}: ${functionName(fn).toLowerCase()}`,
    groupHeadings: keys.length ? keys : ["Thing"],
    columns: withTotal ? [...periods, "Total"] : periods,
    range,
    rows,
    warnings: [...warnings, ...stoppedWarnings(question, range, subjects, zone)],
  };
}

/**
 * The table as a file. Its numbers are not rounded, and their unit has its own column.
 * @param {Answer} answer
 */
export function answerToCsv({ groupHeadings, columns, rows }) {
  const ids = rows.some((row) => row.thing) ? ["ID"] : [];
  const lines = rows.map(({ names, thing, settings, values }) => {
    const texts = [...names, ...(thing ? [thing] : []), settings.unit ?? ""];
    return `${[...texts.map(textCell), ...values.map(valueCell)].join(",")}\n`;
  });
  return csvFile([...groupHeadings, ...ids, "Unit", ...columns].map(textCell), lines);
}
