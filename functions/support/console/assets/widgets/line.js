// The `line` widget: series over time, with limits and the periods in which rules fired.

import { serverNow } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { parseDuration, SECOND_MS } from "../lib/durations.js";
import { splitAtGaps } from "../lib/series.js";
import { readFigures, thingNamer } from "./figures.js";
import { noFigures, show } from "./parts.js";
import { rangeOf, readPeriods } from "./periods.js";
import { readSeries, TimeCharts } from "./time-charts.js";

/**
 * The alert periods of these series' things and fields. A rule without a field is about silence,
 * which concerns every field.
 * @param {WidgetReply} reply
 * @param {import("./time-charts.js").WidgetSeries[]} series
 */
function alertPeriods(reply, series) {
  const nameOf = thingNamer(reply);
  const relevant = (reply.alerts ?? []).filter((alert) =>
    series.some(
      ({ thing, column }) =>
        (!thing || !alert.thing || thing === alert.thing) &&
        (!alert.field || alert.field === column.source.field),
    ),
  );
  return relevant.map(({ thing, rule, from, to }) => ({
    from: Date.parse(from),
    to: to ? Date.parse(to) : Math.min(rangeOf(reply).to, serverNow()),
    text: `Alert “${rule}”${thing ? `: ${nameOf(thing)}` : ""}`,
  }));
}

/**
 * @param {Widget} widget
 * @returns {WidgetView<AggregateItem>}
 */
export function create(widget) {
  const element = h("div", "drawing-scroll");
  const charts = new TimeCharts(widget, zoomTo);
  /** @type {WidgetReply<AggregateItem> | undefined} */
  let latestReply;
  /**
   * Zooming enlarges the buckets that the reply has, and fetches nothing.
   * @type {TimeRange | null}
   */
  let zoom = null;
  const resetButton = h(
    "button",
    { type: "button", class: "drawing-reset", "data-key": "reset", onclick: () => zoomTo(null) },
    "Reset zoom",
  );

  /** @param {TimeRange | null} range */
  function zoomTo(range) {
    zoom = range;
    if (latestReply) update(latestReply);
  }

  /**
   * The zoomed part of the reply's range. A zoom that is outside it, or covers it, ends.
   * @param {TimeRange} whole
   */
  function visibleRange(whole) {
    const from = Math.max(zoom?.from ?? -Infinity, whole.from);
    const to = Math.min(zoom?.to ?? Infinity, whole.to);
    zoom = from < to && to - from < whole.to - whole.from ? { from, to } : null;
    return zoom ?? whole;
  }

  /** @param {WidgetReply<AggregateItem>} reply */
  function update(reply) {
    latestReply = reply;
    const figures = readFigures(widget, reply);
    const whole = readSeries(widget, figures);
    if (!whole.length) return show(element, noFigures(widget, reply));
    const range = visibleRange(rangeOf(reply));
    const { endOf } = readPeriods(
      widget,
      reply,
      figures.rows.map(({ time }) => time),
    );
    const bucketMs = parseDuration(reply.every ?? null).seconds * SECOND_MS;
    /** @param {ChartPoint} point */
    const isVisible = ({ time }) => time < range.to && endOf(time) > range.from;
    const series = whole.map((one) => {
      const segments = splitAtGaps(one.segments[0], bucketMs).map((run) => run.filter(isVisible));
      return { ...one, segments: segments.filter((run) => run.length) };
    });
    const hasAlerts = alertPeriods(reply, series).length > 0;
    show(element, charts.element);
    charts.draw(
      series,
      (shown) => ({
        range,
        zone: reply.timezone,
        bucketEnd: endOf,
        periods: alertPeriods(reply, shown),
      }),
      [zoom && resetButton, hasAlerts && h("span", "", h("i", "swatch period"), "Alert")],
    );
  }

  return { element, update, destroy: () => charts.destroy() };
}
