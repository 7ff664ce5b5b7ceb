// Turns the items of a widget's reply into rows of figures, with their names, units and limits.

import { UNIT_SECONDS } from "../lib/durations.js";
import { distinctThingNames, formatWithSettings, isCurrencySign, isStale } from "../lib/fields.js";
import { functionName, isDuration } from "../lib/functions.js";
import { isChartable, toNumber } from "../lib/series.js";
import { compareText } from "../lib/things.js";

/**
 * One value, ready for display.
 * @typedef {object} Figure
 * @property {unknown} value
 * @property {number} number The value in the unit of `settings`, or NaN if it is no number.
 * @property {FieldSettings} settings
 * @property {string} text
 * @property {WidgetLimit} [limit] The first limit that the value passes.
 * @property {string} [timestamp] When a latest value was read.
 * @property {boolean} isOld Whether a latest value is too old to stand for the present.
 */

/**
 * The figures of one group, in one bucket of time.
 * @typedef {object} Row
 * @property {string} group Identifies the thing, or the label values.
 * @property {string[]} names The thing's display name, or each label's value.
 * @property {string} [thing]
 * @property {string} unitKey The group's key in a column's `units`.
 * @property {number} time The start of the bucket.
 * @property {(Figure | undefined)[]} figures A figure for each column that has a value.
 */

/** A reader expects these functions of a field, so a heading need not name them. */
const IMPLIED_FUNCTIONS = ["mean", "time_mean", "increase", "sum", "last"];

/** @param {unknown} value */
function numberOf(value) {
  if (!isChartable(value)) return Number.NaN;
  return typeof value === "object" ? toNumber(value) : Number(value);
}

/**
 * A property of a reply's object. Only own properties count, because a key can be `constructor`.
 * @template T
 * @param {Record<string, T> | undefined} object
 * @param {string | undefined} key
 */
const own = (object, key = "") => (object && Object.hasOwn(object, key) ? object[key] : undefined);

/**
 * Decimals that suit computed values of this size, since a mean has more digits than anyone reads.
 * @param {number[]} numbers
 */
function suitableDecimals(numbers) {
  if (numbers.every(Number.isInteger)) return 0;
  const sizes = numbers.filter(Boolean).map(Math.abs);
  const median = sizes.sort((a, b) => a - b)[Math.floor(sizes.length / 2)];
  if (median >= 10 || numbers.every((number) => number === Number(number.toFixed(1)))) return 1;
  if (median >= 1) return 2;
  return median < 1e-6 ? undefined : 2 - Math.floor(Math.log10(median));
}

/**
 * A function that gives a thing's display name, which tells it from the reply's other things.
 * @param {WidgetReply} reply
 */
export function thingNamer({ things = {} }) {
  const named = Object.entries(things).map(([thing, { name }]) => ({ thing, name }));
  const names = distinctThingNames(named);
  return (/** @type {string} */ thing) => names.get(thing) ?? thing;
}

/**
 * The keys of the labels by which a reply is grouped.
 * @param {WidgetReply} reply
 */
export const labelKeys = ({ by }) =>
  by?.startsWith("label:") ? by.split(",").map((part) => part.replace(/^label:/, "")) : [];

/** A column of a reply, which knows how its values are shown. */
export class FigureColumn {
  /**
   * @param {ReplyColumn} column
   * @param {Widget} widget
   * @param {WidgetReply<JsonObject>} reply
   */
  constructor(column, widget, { columns = [], items }) {
    this.source = column;
    /** @param {ReplyColumn} other */
    const nameOf = (other) => other.name || other.field || other.key;
    const namesakes = columns.filter((other) => nameOf(other) === nameOf(column));
    const needsFunction =
      namesakes.some(({ fn }) => fn !== column.fn) || !IMPLIED_FUNCTIONS.includes(column.fn ?? "");
    const needsField = namesakes.some(({ field }) => field !== column.field);
    const details = [
      needsField && column.field,
      needsFunction && functionName(column.fn ?? "").toLowerCase(),
    ];
    const detail = details.filter(Boolean).join(", ");
    this.name = detail ? `${nameOf(column)} (${detail})` : nameOf(column);
    // The API counts durations in seconds, and people read them in hours.
    this.divisor = column.unit === "s" && isDuration(column.fn ?? "") ? UNIT_SECONDS.h : 1;
    this.unit = this.divisor > 1 ? "h" : (column.unit ?? undefined);
    // A limit has no unit, so it is taken to be in that of the first column.
    this.limits = column.unit === columns[0].unit ? (widget.limits ?? []) : [];
    const computed = items.map((item) => numberOf(own(item, column.key)) / this.divisor);
    const numbers = computed.filter(Number.isFinite);
    const isComputed = numbers.length > 0 && !items[0].fields;
    const suitable = isComputed ? suitableDecimals(numbers) : undefined;
    this.decimals = column.decimals ?? (isCurrencySign(this.unit) ? 2 : suitable);
  }

  /**
   * @param {unknown} value
   * @param {{unitKey?: string, timestamp?: string}} origin
   * @returns {Figure | undefined}
   */
  figure(value, { unitKey, timestamp } = {}) {
    if (value === null || value === undefined) return;
    const raw = numberOf(value);
    const shown = this.divisor > 1 ? raw / this.divisor : value;
    const settings = {
      unit: this.unit ?? own(this.source.units, unitKey),
      decimals: this.decimals,
    };
    const onOrOff = value ? "On" : "Off";
    return {
      value: shown,
      number: raw / this.divisor,
      settings,
      get text() {
        return typeof value === "boolean" ? onOrOff : formatWithSettings(shown, settings);
      },
      limit: this.limits.find(
        ({ above = Infinity, below = -Infinity }) => raw > above || raw < below,
      ),
      timestamp,
      isOld: timestamp !== undefined && isStale(timestamp, { hold: this.source.hold ?? undefined }),
    };
  }

  /**
   * A limit's label, or else a text such as "Above 8 °C".
   * @param {WidgetLimit} limit
   */
  describeLimit({ label, above, below }) {
    const bound = formatWithSettings((above ?? below ?? 0) / this.divisor, { unit: this.unit });
    return label || `${above === undefined ? "Below" : "Above"} ${bound}`;
  }

  /** The limits as lines across a chart. */
  limitLines() {
    return this.limits.map((limit) => ({
      value: (limit.above ?? limit.below ?? 0) / this.divisor,
      text: this.describeLimit(limit),
      className: limitClass(limit),
    }));
  }
}

/**
 * The CSS class that sets `--status-colour` for a limit.
 * @param {WidgetLimit} [limit]
 */
export function limitClass(limit) {
  const classes = { red: "error", amber: "warning", green: "success", blue: "information" };
  return limit ? classes[limit.color ?? "red"] : "";
}

/**
 * Reads a reply of aggregates or of latest values. The rows are in the order of the items.
 * @param {Widget} widget
 * @param {WidgetReply<object>} anyReply
 */
export function readFigures(widget, anyReply) {
  const reply = /** @type {WidgetReply<AggregateItem & Partial<LatestValues>>} */ (anyReply);
  const columns = (reply.columns ?? []).map((column) => new FigureColumn(column, widget, reply));
  const nameOf = thingNamer(reply);
  const keys = labelKeys(reply);
  /** @type {Row[]} */
  const rows = reply.items.map((item) => {
    const { thing, fields } = item;
    const labels = keys.map((key) => (item.labels ? own(item.labels, key) : item.label));
    const unitKey = thing ?? labels.filter((value) => value !== null).join(", ");
    const figures = columns.map((column) => {
      if (!fields) return column.figure(own(item, column.source.key), { unitKey });
      const latest = own(fields, column.source.key);
      return column.figure(latest?.value, { unitKey, timestamp: latest?.timestamp });
    });
    return {
      group: thing ?? JSON.stringify(labels),
      names: thing ? [nameOf(thing)] : labels.map((value, index) => value ?? `No ${keys[index]}`),
      thing,
      unitKey,
      time: Date.parse(item.timestamp ?? ""),
      figures,
    };
  });
  return { columns, rows };
}

/** @param {Row} row */
export const groupName = ({ names }) => names.join(" · ");

/**
 * Sorts rows by name, unless the widget ranks them.
 * @param {Widget} widget
 * @param {Row[]} rows
 */
export function inDisplayOrder({ top, bottom }, rows) {
  if (top || bottom) return rows;
  return [...rows].sort((a, b) => compareText(groupName(a), groupName(b)));
}

/** @param {Row[]} rows */
export const hasFigures = (rows) => rows.some(({ figures }) => figures.some(Boolean));
