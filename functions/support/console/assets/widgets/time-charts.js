// The charts of `line` and `bar` widgets over time. Each unit has its own chart, because one axis
// for several units would mislead.

import { Chart } from "../lib/chart.js";
import { h, setChildren } from "../lib/dom.js";
import { groupName, inDisplayOrder } from "./figures.js";
import { redraw, SERIES_COLOURS } from "./parts.js";

/** Room for value labels of six characters, so that the time axes of several charts line up. */
const ALIGNED_LEFT = 56;

/**
 * @typedef {import("./figures.js").FigureColumn} FigureColumn
 * @typedef {ChartSeries & {key: string, thing?: string, column: FigureColumn}} WidgetSeries
 * @typedef {Omit<import("../lib/chart.js").ChartData, "series">} Axes
 */

/**
 * A series for each group and column that has a number. Its points are in one segment.
 * @param {Widget} widget
 * @param {ReturnType<typeof import("./figures.js").readFigures>} figures
 * @returns {WidgetSeries[]}
 */
export function readSeries(widget, { columns, rows }) {
  /** @type {Map<string, import("./figures.js").Row[]>} */
  const groups = new Map(rows.map(({ group }) => [group, []]));
  for (const row of rows) groups.get(row.group)?.push(row);
  const firstRows = [...groups.values()].map(([first]) => first);
  const series = inDisplayOrder(widget, firstRows).flatMap((first) =>
    columns.flatMap((column, index) => {
      const buckets = groups.get(first.group) ?? [];
      const points = buckets.flatMap(({ time, figures }) => {
        const mean = figures[index]?.number ?? Number.NaN;
        return Number.isFinite(mean) ? { time, mean, min: mean, max: mean, count: 1 } : [];
      });
      if (!points.length) return [];
      const parts = [groups.size > 1 && groupName(first), columns.length > 1 && column.name];
      return {
        key: `${first.group} ${column.source.key}`,
        name: parts.filter(Boolean).join(" · ") || groupName(first) || column.name,
        thing: first.thing,
        column,
        settings: column.figure(0, first)?.settings ?? {},
        segments: [points.sort((a, b) => a.time - b.time)],
      };
    }),
  );
  return series.map((one, index) => ({ ...one, colour: index % SERIES_COLOURS }));
}

/** The charts of a widget with their legend, in which the reader can hide series. */
export class TimeCharts {
  /** @type {Map<string, {chart: Chart, element: HTMLElement}>} */
  #chartsByUnit = new Map();
  /** @type {Set<string>} */
  #hiddenKeys = new Set();
  #charts = h("div", "drawing-charts");
  #legend = h("div", "legend drawing-legend");
  element = h("div", "drawing-plot", this.#charts, this.#legend);

  /**
   * @param {Widget} widget
   * @param {(range: TimeRange) => void} [onZoom]
   */
  constructor(widget, onZoom) {
    this.title = widget.title ?? widget.id;
    this.onZoom = onZoom;
  }

  /**
   * @param {WidgetSeries[]} series
   * @param {(shown: WidgetSeries[]) => Axes} axesFor Gives the rest of the data of one unit's chart.
   * @param {Child} extraLegend
   */
  draw(series, axesFor, extraLegend) {
    if (series.every(({ key }) => this.#hiddenKeys.has(key))) this.#hiddenKeys.clear();
    const onChange = () => this.draw(series, axesFor, extraLegend);
    const entries = series.length > 1 && series.map((one) => this.#legendEntry(one, onChange));
    redraw(this.#legend, extraLegend, entries);
    const shown = series.filter(({ key }) => !this.#hiddenKeys.has(key));
    const units = [...new Set(shown.map(({ settings }) => settings.unit ?? ""))];
    this.#keepCharts(units);
    for (const [unit, { chart }] of this.#chartsByUnit) {
      const ofUnit = shown.filter(({ settings }) => (settings.unit ?? "") === unit);
      const limits = ofUnit[0].column.limitLines();
      const minLeft = units.length > 1 ? ALIGNED_LEFT : undefined;
      chart.draw({ ...axesFor(ofUnit), series: ofUnit, limits, minLeft });
    }
  }

  destroy() {
    this.#keepCharts([]);
  }

  /**
   * @param {WidgetSeries} series
   * @param {() => void} onChange
   */
  #legendEntry({ key, name, colour }, onChange) {
    const onclick = () => {
      if (!this.#hiddenKeys.delete(key)) this.#hiddenKeys.add(key);
      onChange();
    };
    const pressed = String(!this.#hiddenKeys.has(key));
    const props = {
      type: "button",
      "aria-pressed": pressed,
      "data-key": key,
      title: name,
      onclick,
    };
    return h("button", props, h("i", `swatch c${colour}`), h("span", "", name));
  }

  /**
   * Keeps one chart for each unit. Charts stay in place if the units do, so they keep the focus.
   * @param {string[]} units
   */
  #keepCharts(units) {
    if (JSON.stringify(units) === JSON.stringify([...this.#chartsByUnit.keys()])) return;
    for (const { chart } of this.#chartsByUnit.values()) chart.destroy();
    this.#chartsByUnit.clear();
    for (const unit of units) {
      const chart = new Chart(unit ? `${this.title} in ${unit}` : this.title, this.onZoom);
      const element = h("div", "", unit && h("small", "drawing-unit", unit), chart.element);
      this.#chartsByUnit.set(unit, { chart, element });
    }
    setChildren(
      this.#charts,
      [...this.#chartsByUnit.values()].map(({ element }) => element),
    );
  }
}
