// The card around one field's chart: its heading and legend, and the table of a counter's use.

import { bucketEnd, periodLabel, periodName } from "../lib/calendar.js";
import { Chart } from "../lib/chart.js";
import { h, setChildren } from "../lib/dom.js";
import { formatWithSettings } from "../lib/fields.js";
import { table } from "../lib/tables.js";

/** @param {ChartSeries[]} series */
function legendEntries(series) {
  return series.map(({ name, settings: { unit = "" }, colour }) => {
    const differingUnit = unit !== (series[0].settings.unit ?? "") && ` (${unit || "no unit"})`;
    return h("span", "", h("i", `swatch c${colour}`), name, differingUnit);
  });
}

/**
 * A row for each period and a column for each thing, with the totals in the last row.
 * @param {ChartSeries[]} series
 * @param {(start: number) => string} describe
 */
function useTable(series, describe) {
  const uses = series.map(
    ({ segments }) => new Map(segments.flat().map(({ time, mean }) => [time, mean])),
  );
  const starts = [...new Set(uses.flatMap((use) => [...use.keys()]))].sort((a, b) => a - b);
  const rows = starts.map((start) => ({
    label: describe(start),
    values: uses.map((use) => use.get(start)),
  }));
  const totals = uses.map((use) =>
    use.size ? [...use.values()].reduce((sum, value) => sum + value) : undefined,
  );
  /** @type {Column<typeof rows[number]>[]} */
  const columns = series.map(({ name, settings }, index) => [
    name,
    ({ values }) =>
      values[index] === undefined ? "–" : formatWithSettings(values[index], settings),
  ]);
  return table(
    [["Period", (row) => row.label], ...columns],
    [...rows, { label: "Total", values: totals }],
  );
}

/** A card is reused when its chart is redrawn, so that it keeps the focus and its open table. */
export class ChartCard {
  #heading = h("h2");
  #legend = h("div", "legend");
  #table = h("div");
  #figures = h("details", "figures", h("summary", "", "Show the figures"), this.#table);

  /**
   * @param {string} label
   * @param {(range: TimeRange) => void} onZoom
   */
  constructor(label, onZoom) {
    this.label = label;
    this.chart = new Chart(label, onZoom);
    const header = h("header", "card-head", this.#heading, this.#legend);
    this.element = h("section", "card keep-columns", header, this.chart.element, this.#figures);
  }

  /**
   * @param {ChartSeries[]} series
   * @param {string} [suffix]
   */
  #setHeader(series, suffix) {
    const detail = [series[0].settings.unit, suffix].filter(Boolean).join(" ");
    setChildren(this.#heading, this.label, detail && h("span", "muted", ` ${detail}`));
    setChildren(this.#legend, series.length > 1 && legendEntries(series));
  }

  /**
   * Draws the values as lines.
   * @param {ChartSeries[]} series
   * @param {{range: TimeRange, zone: string, bucketMs: number}} axis
   */
  drawValues(series, { range, zone, bucketMs }) {
    this.#setHeader(series);
    this.#figures.hidden = true;
    this.chart.draw({ series, range, zone, bucketEnd: (start) => start + bucketMs });
  }

  /**
   * Draws a counter's use in each period as bars.
   * @param {ChartSeries[]} series
   * @param {{range: TimeRange, zone: string, every: string}} axis
   */
  drawUse(series, { range, zone, every }) {
    this.#setHeader(series, `per ${periodName(every)}`);
    const starts = series.flatMap(({ segments }) => segments.flat().map(({ time }) => time));
    // The chart asks for every bar's end on each move of the pointer, and zones are slow.
    const ends = new Map(starts.map((start) => [start, bucketEnd(start, { every }, zone)]));
    /** @param {number} start */
    const barLabel = (start) => periodLabel(start, every, range, zone);
    this.#figures.hidden = !starts.length;
    setChildren(this.#table, useTable(series, barLabel));
    this.chart.draw({
      series,
      range,
      zone,
      bucketEnd: (start) => ends.get(start) ?? start,
      barLabel,
    });
  }
}
