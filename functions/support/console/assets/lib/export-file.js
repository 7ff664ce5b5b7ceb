// Turns the API's CSV pages for many things into one file for people: with local times, display
// names and units. Values are copied as the API wrote them, so they keep every digit.

import { cellText, checkCellCount, csvFile, splitRows, textCell } from "./csv.js";
import { MINUTE_MS } from "./durations.js";
import { settingsOf } from "./fields.js";
import { toWallClock } from "./format.js";
import { functionName, resultUnit } from "./functions.js";

/** A zone's offset from UTC changes only at a multiple of this. */
const OFFSET_STEP_MS = 15 * MINUTE_MS;

/**
 * A column of values. Things that give a field different names or units get different columns.
 * @typedef {{field: string, heading: string}} ExportColumn
 */

export class ExportFile {
  /** @type {Map<string, ExportColumn>} */
  columns = new Map();
  /** @type {string[]} */
  pages = [];
  rowCount = 0;
  /** @type {Map<number, number>} */
  offsets = new Map();

  /**
   * @param {Map<string, ThingFields>} fieldsByThing
   * @param {string[]} fields The fields in the order of their columns.
   * @param {{zone: string, isAggregated: boolean}} options
   */
  constructor(fieldsByThing, fields, { zone, isAggregated }) {
    this.fieldsByThing = fieldsByThing;
    this.fields = fields;
    this.zone = zone;
    this.leadingHeadings = [`Time (${zone})`, "UTC offset", "Thing", "Name"];
    this.isAggregated = isAggregated;
  }

  /**
   * The key of the column for a thing's value. A new column is added to `columns`.
   * @param {string} thing
   * @param {string} apiName `FIELD`, or `FIELD.FUNCTION` for an aggregate.
   */
  columnKey(thing, apiName) {
    const [field, fn] = this.isAggregated ? apiName.split(/\.(?=[^.]*$)/) : [apiName];
    const settings = settingsOf(this.fieldsByThing.get(thing), field);
    const unit = fn ? resultUnit(fn, settings.unit) : settings.unit;
    const name = [settings.name || field, fn && functionName(fn).toLowerCase()].filter(Boolean);
    const heading = `${name.join(", ")}${unit ? ` (${unit})` : ""}`;
    const key = JSON.stringify([field, heading]);
    this.columns.set(key, { field, heading });
    return key;
  }

  /**
   * The rows of a page, with their values by the key of their column.
   * @param {string} page
   */
  *readRows(page) {
    const [header = [], ...rows] = splitRows(page);
    const names = header.map(cellText);
    const timeAt = header.indexOf("timestamp");
    const thingAt = header.indexOf("thing");
    /** @type {Map<string, string[]>} */
    const keysByThing = new Map();
    for (const row of rows) {
      const thing = cellText(row[thingAt]);
      const keys = keysByThing.get(thing) ?? [];
      keysByThing.set(thing, keys);
      /** @type {Map<string, string>} */
      const values = new Map();
      for (const [position, cell] of row.entries()) {
        if (!cell || position === timeAt || position === thingAt) continue;
        keys[position] ??= this.columnKey(thing, names[position]);
        values.set(keys[position], cell);
      }
      yield { timestamp: row[timeAt], thing, values };
    }
  }

  /** @param {string} page */
  addPage(page) {
    this.rowCount += [...this.readRows(page)].length;
    checkCellCount(this.rowCount, this.leadingHeadings.length + this.columns.size);
    this.pages.push(page);
  }

  /**
   * The local time in a form that spreadsheets read, and the offset that tells apart the two
   * occurrences of an hour when the clocks go back.
   * @param {string} timestamp
   */
  timeCells(timestamp) {
    const instant = Date.parse(timestamp);
    const step = Math.floor(instant / OFFSET_STEP_MS) * OFFSET_STEP_MS;
    const offset = this.offsets.get(step) ?? toWallClock(step, this.zone) - step;
    this.offsets.set(step, offset);
    const local = new Date(instant + offset).toISOString().slice(0, 19).replace("T", " ");
    const fraction = timestamp.match(/\.\d+/)?.[0] ?? "";
    const hoursAndMinutes = new Date(Math.abs(offset)).toISOString().slice(11, 16);
    return [local + fraction, `UTC${offset < 0 ? "-" : "+"}${hoursAndMinutes}`];
  }

  toBlob() {
    const columns = [...this.columns].sort(
      ([, a], [, b]) => this.fields.indexOf(a.field) - this.fields.indexOf(b.field),
    );
    const all = [...this.leadingHeadings, ...columns.map(([, { heading }]) => heading)];
    const headings = columns.map(([, { field, heading }]) =>
      all.indexOf(heading) === all.lastIndexOf(heading) ? heading : `${heading} [${field}]`,
    );
    const bodies = this.pages.map((page) => {
      const lines = [...this.readRows(page)].map(({ timestamp, thing, values }) => {
        const names = [thing, this.fieldsByThing.get(thing)?.name ?? thing].map(textCell);
        const cells = columns.map(([key]) => values.get(key) ?? "");
        return `${[...this.timeCells(timestamp), ...names, ...cells].join(",")}\n`;
      });
      return lines.join("");
    });
    return csvFile([...this.leadingHeadings, ...headings].map(textCell), bodies);
  }
}
