// The `bar` widget: upright bars over time, or a list of bars if the range is one bucket.

import { h } from "../lib/dom.js";
import { barList } from "./bar-list.js";
import { readFigures } from "./figures.js";
import { noFigures, redraw, show } from "./parts.js";
import { rangeOf, readPeriods } from "./periods.js";
import { readSeries, TimeCharts } from "./time-charts.js";

/** With these buckets, a label such as "Mar" names exactly one bar. */
const NAMED_BUCKETS = ["1d", "1mo", "1y"];

/**
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @returns {WidgetView<AggregateItem>}
 */
export function create(widget, host) {
  const element = h("div", "drawing-scroll");
  const charts = new TimeCharts(widget);

  /** @param {WidgetReply<AggregateItem>} reply */
  function update(reply) {
    const figures = readFigures(widget, reply);
    const series = readSeries(widget, figures);
    if (!series.length) return show(element, noFigures(widget, reply));
    if (!reply.every) return redraw(element, barList(widget, host, figures));
    const periods = readPeriods(
      widget,
      reply,
      series.flatMap(({ segments }) => segments[0].map(({ time }) => time)),
    );
    const { starts, endOf } = periods;
    const headings = periods.headings();
    const partialStarts = periods.partialStarts();
    const { from, to } = rangeOf(reply);
    if (
      starts.length === 1 &&
      starts[0] <= from &&
      endOf(starts[0]) >= to &&
      reply.items.length > 1
    ) {
      return redraw(element, barList(widget, host, figures, headings.get(starts[0])));
    }
    const axes = {
      // A partial bar is as wide as the others, and is marked by its shade.
      range: {
        from: Math.min(from, starts[0]),
        to: Math.max(to, endOf(starts[starts.length - 1])),
      },
      zone: reply.timezone,
      bucketEnd: endOf,
      barLabel: (/** @type {number} */ start) => headings.get(start) ?? "",
      isPartial: (/** @type {number} */ start) => partialStarts.has(start),
      stacked: widget.stacked,
      centresLabels: NAMED_BUCKETS.includes(reply.every) && !periods.hasOffset,
    };
    const partialKey = h("span", "", h("i", "swatch partial"), "Partial period");
    show(element, charts.element);
    charts.draw(series, () => axes, partialStarts.size > 0 && partialKey);
  }

  return { element, update, destroy: () => charts.destroy() };
}
