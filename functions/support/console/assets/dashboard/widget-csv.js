// A widget's data as a CSV file, with local times, display names and unrounded numbers.

import { csvFile, textCell, valueCell } from "../lib/csv.js";
import { supportedZone } from "../lib/format.js";
import { functionName } from "../lib/functions.js";
import { timeValue } from "../lib/time-range.js";

/** @typedef {AggregateItem & Partial<MapItem & ControlItem>} Item */
/** @typedef {[heading: string, read: (item: Item) => unknown]} CsvColumn */

/** The properties that the items of some kinds have besides their figures. */
const PLAIN_COLUMNS = {
  status: "Status",
  rule: "Rule",
  condition: "Condition",
  state: "State",
  desired: "Desired",
  reported: "Reported",
};
const TIME_COLUMNS = { timestamp: "Time", last_seen: "Last seen", since: "Since" };

/**
 * @param {unknown} instant
 * @param {string} zone
 */
const localTime = (instant, zone) =>
  typeof instant === "string" ? timeValue(Date.parse(instant), zone).replace("T", " ") : null;

/**
 * The columns that say which time and which things a row is about.
 * @param {WidgetReply<Item>} reply
 * @returns {CsvColumn[]}
 */
function subjectColumns({ by = "", things = {}, timezone }) {
  const zone = supportedZone(timezone);
  const keys = by.split(",").flatMap((part) => part.match(/^label:(.*)/s)?.[1] ?? []);
  /** @type {CsvColumn[]} */
  const times = Object.entries(TIME_COLUMNS).map(([key, heading]) => [
    `${heading} (${zone})`,
    (item) => localTime(item[key], zone),
  ]);
  /** @type {CsvColumn[]} */
  const labels = keys.map((key) => [key, (item) => (item.labels ? item.labels[key] : item.label)]);
  return [
    ...times,
    ["Thing", ({ thing }) => thing],
    ["Name", ({ thing }) => (thing && Object.hasOwn(things, thing) ? things[thing].name : null)],
    ...labels,
  ];
}

/**
 * @param {Widget} widget
 * @param {WidgetReply<Item>} reply
 * @returns {CsvColumn[]}
 */
function valueColumns(widget, { columns = [] }) {
  /** @type {CsvColumn[]} */
  const figures = columns.map(({ key, name, field, fn, unit }) => {
    const figure = field && fn && functionName(fn).toLowerCase();
    const heading = [name ?? field ?? widget.title ?? key, figure].filter(Boolean).join(", ");
    return [
      unit ? `${heading} (${unit})` : heading,
      (item) => (item.fields ? item.fields[key]?.value : item[key]),
    ];
  });
  /** @type {CsvColumn[]} */
  const plain = Object.entries(PLAIN_COLUMNS).map(([key, name]) => [name, (item) => item[key]]);
  return [
    ...figures,
    ...plain,
    ["Latitude", ({ position }) => position?.latitude],
    ["Longitude", ({ position }) => position?.longitude],
  ];
}

/**
 * @param {Widget} widget
 * @param {WidgetReply} anyReply
 */
export function widgetToCsv(widget, anyReply) {
  const reply = /** @type {WidgetReply<Item>} */ (anyReply);
  const columns = [...subjectColumns(reply), ...valueColumns(widget, reply)].filter(([, read]) =>
    reply.items.some((item) => (read(item) ?? null) !== null),
  );
  const lines = reply.items.map(
    (item) => `${columns.map(([, read]) => valueCell(read(item) ?? undefined)).join(",")}\n`,
  );
  const headings = columns.map(([heading]) => textCell(heading));
  return csvFile(headings, lines);
}
