// The tooltip of a chart, which lists the series' values in one bucket.

import { h, setChildren } from "./dom.js";
import { formatWithSettings } from "./fields.js";

// These lengths are in pixels.
const CURSOR_DISTANCE = 14;
const ROW_HEIGHT = 19;
const FRAME_HEIGHT = 40;

const MAX_NOTES = 2;

/**
 * @typedef {{series: ChartSeries, point: ChartPoint}} TooltipEntry
 * @typedef {object} TooltipContent
 * @property {string} heading
 * @property {TooltipEntry[]} entries
 * @property {string[]} notes
 * @property {boolean} [stacked] Whether the entries are parts of a total.
 * @property {number} x The position of the cursor.
 */

/** @param {TooltipEntry} entry */
function entryRow({ series, point }) {
  /** @param {number} value */
  const withoutUnit = (value) => formatWithSettings(value, { decimals: series.settings.decimals });
  return h(
    "div",
    "",
    h("i", `swatch c${series.colour}`),
    h("span", "", series.name),
    h("b", "", formatWithSettings(point.mean, series.settings)),
    point.min < point.max &&
      h("small", "", `${withoutUnit(point.min)} to ${withoutUnit(point.max)}`),
  );
}

/** @param {TooltipEntry[]} entries */
function totalRow(entries) {
  const total = entries.reduce((sum, { point }) => sum + point.mean, 0);
  const text = formatWithSettings(total, entries[0].series.settings);
  return h("div", "", h("span", "", "Total"), h("b", "", text));
}

/** If the chart is too low for all entries, the tooltip sorts them by value and shows a part. */
export class ChartTooltip {
  element = h("div", { class: "tip", role: "status", hidden: true });
  /** Whether some entries are left out. */
  isCut = false;
  /** @type {TooltipContent | undefined} */
  #content;
  #firstShown = 0;

  hide() {
    this.element.hidden = true;
    this.isCut = false;
  }

  /**
   * @param {TooltipContent} content
   * @param {number} [pointedValue] The value at the pointer, whose neighbours are shown first.
   */
  show(content, pointedValue) {
    this.#content = content;
    const { heading, entries, stacked, x } = content;
    const notes = content.notes.slice(0, MAX_NOTES).map((note) => h("div", "tip-note", note));
    const footer = stacked && entries.length > 1 ? [totalRow(entries), ...notes] : notes;
    const { clientWidth = 0, clientHeight = 0 } = this.element.parentElement ?? {};
    const room = Math.max(
      Math.floor((clientHeight - FRAME_HEIGHT) / ROW_HEIGHT) - footer.length,
      3,
    );
    this.isCut = entries.length > room;
    const shown = this.isCut ? this.#part(entries, room - 1, pointedValue) : entries;
    setChildren(
      this.element,
      h("small", "", heading),
      shown.map(entryRow),
      this.isCut && h("small", "", `${entries.length - shown.length} more`),
      footer,
    );
    this.element.hidden = false;
    const width = this.element.offsetWidth;
    const fitsOnRight = x + CURSOR_DISTANCE + width <= clientWidth;
    const left = fitsOnRight ? x + CURSOR_DISTANCE : x - CURSOR_DISTANCE - width;
    this.element.style.left = `${Math.max(0, left)}px`;
  }

  /**
   * Shows higher or lower entries.
   * @param {number} rows
   */
  scroll(rows) {
    this.#firstShown += rows;
    if (this.#content) this.show(this.#content);
  }

  /**
   * @param {TooltipEntry[]} entries
   * @param {number} count
   * @param {number} [pointedValue]
   */
  #part(entries, count, pointedValue) {
    const sorted = [...entries].sort((a, b) => b.point.mean - a.point.mean);
    if (pointedValue !== undefined) {
      const higher = sorted.filter(({ point }) => point.mean > pointedValue);
      this.#firstShown = higher.length - Math.floor(count / 2);
    }
    this.#firstShown = Math.max(Math.min(this.#firstShown, sorted.length - count), 0);
    return sorted.slice(this.#firstShown, this.#firstShown + count);
  }
}
