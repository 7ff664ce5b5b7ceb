// A time chart in SVG. Each series is a line through its means, in a band from minimum to maximum,
// or a bar for each bucket. Limits and alert periods can be drawn behind them.

import { ChartTooltip } from "./chart-tooltip.js";
import { h, setChildren, svg } from "./dom.js";
import { DAY_MS, SECOND_MS } from "./durations.js";
import { formatDateTime } from "./format.js";
import { timeTicks, valueTicks } from "./ticks.js";

// These lengths are in pixels.
const PLOT_TOP = 10;
const TIME_AXIS_HEIGHT = 26;
const MIN_HEIGHT = 60;
const MIN_VALUE_STEP_HEIGHT = 22;
const MAX_BAR_WIDTH = 72;
const RIGHT_MARGIN = 12;
const CHARACTER_WIDTH = 7;
const TIME_LABEL_WIDTH = 72;
const MONTH_LABEL_WIDTH = 36;
const MAX_HOVER_DISTANCE = 40;
const MIN_DRAG_DISTANCE = 8;

const MIN_ZOOM_MS = 2000;

/** The share of a bucket's width that its bars fill. */
const BAR_FILL = 0.8;

/**
 * @typedef {object} ChartData
 * @property {ChartSeries[]} series
 * @property {TimeRange} range
 * @property {string} zone
 * @property {(start: number) => number} bucketEnd
 * @property {(start: number) => string} [barLabel] Names a bucket. With it, the chart draws bars.
 * @property {boolean} [stacked] Whether the bars of a bucket stand on each other.
 * @property {boolean} [centresLabels] Whether each time label names the bar that starts there.
 * @property {(start: number) => boolean} [isPartial] Whether a bar covers only part of its bucket.
 * @property {{value: number, text: string, className: string}[]} [limits] Lines across the chart.
 * @property {(TimeRange & {text: string})[]} [periods] Times to shade, such as those of alerts.
 * @property {number} [minLeft] The least room for value labels, which aligns several charts.
 */

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * The values between which each point is drawn, by series. A bar starts at zero, or on the bars of
 * the same sign in earlier series.
 * @param {ChartData} data
 */
function pointExtents({ series, barLabel, stacked }) {
  /** @type {Map<string, number>} */
  const stackEnds = new Map();
  return series.map(({ segments }) =>
    segments.flat().map(({ time, mean, min, max }) => {
      if (!barLabel) return { time, low: Math.min(min, mean), high: Math.max(max, mean) };
      const stack = `${time} ${mean < 0}`;
      const start = stackEnds.get(stack) ?? 0;
      if (stacked) stackEnds.set(stack, start + mean);
      return { time, low: Math.min(start, start + mean), high: Math.max(start, start + mean) };
    }),
  );
}

/** @typedef {ReturnType<typeof pointExtents>[number]} Extents */

/**
 * A chart with a tooltip and zooming, by pointer or by keyboard. It takes its size from the
 * stylesheet, and redraws when it is resized.
 */
export class Chart {
  /** @type {ChartData | undefined} */
  #data;
  /**
   * The start of each bucket that has a value, in ascending order.
   * @type {number[]}
   */
  #times = [];
  /** The index in `#times` of the bucket that the tooltip shows, or -1. */
  #cursor = -1;
  /** @type {number | null} */
  #dragStartX = null;
  /** The plot's left edge, width and bottom edge in pixels, and the values at its bottom and top. */
  #scale = { left: 0, width: 1, bottom: 1, low: 0, high: 1 };
  #plot = svg("g", "");
  #overlay = svg("g", "");
  #tooltip = new ChartTooltip();
  #resizeObserver = new ResizeObserver(() => this.#data && this.draw(this.#data));

  /**
   * @param {string} title
   * @param {(range: TimeRange) => void} [onZoom] Without it, the chart does not zoom.
   */
  constructor(title, onZoom) {
    this.onZoom = onZoom;
    const zoomHelp = onZoom ? ", and plus or minus to zoom" : "";
    this.element = h(
      "div",
      {
        class: "chart",
        tabindex: 0,
        role: "group",
        "aria-label": `Chart of ${title}. Use the arrow keys to read values${zoomHelp}.`,
        onpointerdown: this.#onPointerDown.bind(this),
        onpointermove: this.#onPointerMove.bind(this),
        onpointerup: this.#onPointerUp.bind(this),
        onpointerleave: this.#onPointerLeave.bind(this),
        onpointercancel: () => this.#clearCursor(),
        onblur: () => this.#clearCursor(),
        onkeydown: this.#onKeyDown.bind(this),
      },
      svg("svg", { "aria-hidden": "true" }, this.#plot, this.#overlay),
      this.#tooltip.element,
    );
    this.#resizeObserver.observe(this.element);
  }

  destroy() {
    this.#resizeObserver.disconnect();
  }

  /** @param {ChartData} data */
  draw(data) {
    this.#data = data;
    const points = data.series.flatMap((series) => series.segments.flat());
    this.#times = [...new Set(points.map((point) => point.time))].sort((a, b) => a - b);
    const fullWidth = this.element.clientWidth;
    if (!fullWidth) return;
    const height = Math.max(this.element.clientHeight, MIN_HEIGHT);
    const extents = pointExtents(data);
    const ticks = this.#fitScale(data, extents.flat(), fullWidth, height);
    const centre = { x: fullWidth / 2, y: height / 2, "text-anchor": "middle" };
    setChildren(
      this.#plot,
      this.#valueAxis(ticks),
      this.#timeAxis(data, fullWidth),
      this.#periods(data),
      data.series.map((series, index) =>
        data.barLabel ? this.#bars(extents[index], index, data) : this.#seriesShapes(series),
      ),
      points.length > 0 && this.#limitLines(data),
      !points.length && svg("text", { class: "no-data", ...centre }, "No readings in this range"),
    );
    if (this.#dragStartX === null) this.#setCursor(this.#cursor);
  }

  /**
   * Sets the scale so that all points, limits and value labels fit, and returns the value ticks.
   * @param {ChartData} data
   * @param {Extents} extents
   * @param {number} fullWidth
   * @param {number} height
   */
  #fitScale({ limits = [], minLeft = 40 }, extents, fullWidth, height) {
    const limitValues = limits.map(({ value }) => value);
    // There can be more points than a call may have arguments.
    const lowest = extents.reduce(
      (least, { low }) => Math.min(least, low),
      Math.min(...limitValues),
    );
    const highest = extents.reduce(
      (most, { high }) => Math.max(most, high),
      Math.max(...limitValues),
    );
    const bottom = height - TIME_AXIS_HEIGHT;
    const steps = clamp(Math.floor((bottom - PLOT_TOP) / MIN_VALUE_STEP_HEIGHT), 2, 4);
    const ticks = extents.length ? valueTicks(lowest, highest, steps) : [];
    const longestLabel = Math.max(...ticks.map(({ text }) => text.length));
    const left = Math.max(minLeft, CHARACTER_WIDTH * (longestLabel + 2));
    this.#scale = {
      left,
      width: fullWidth - left - RIGHT_MARGIN,
      bottom,
      low: ticks[0]?.value ?? 0,
      high: ticks.at(-1)?.value ?? 1,
    };
    return ticks;
  }

  /** @param {number} time */
  #x(time) {
    const { from, to } = this.#data?.range ?? { from: 0, to: 1 };
    return this.#scale.left + clamp((time - from) / (to - from), 0, 1) * this.#scale.width;
  }

  /** @param {number} bucketStart */
  #bucketCentreX(bucketStart) {
    const bucketEnd = this.#data?.bucketEnd(bucketStart) ?? bucketStart;
    return (this.#x(bucketStart) + this.#x(bucketEnd)) / 2;
  }

  /** @param {number} value */
  #y(value) {
    const { low, high, bottom } = this.#scale;
    return PLOT_TOP + ((high - value) / (high - low)) * (bottom - PLOT_TOP);
  }

  /** @param {{value: number, text: string}[]} ticks */
  #valueAxis(ticks) {
    const { left, width } = this.#scale;
    return ticks.map(({ value, text }) => {
      const y = this.#y(value);
      return [
        svg("line", { class: "grid", x1: left, x2: left + width, y1: y, y2: y }),
        svg("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, text),
      ];
    });
  }

  /**
   * @param {ChartData} data
   * @param {number} fullWidth
   */
  #timeAxis({ range, zone, bucketEnd, barLabel, centresLabels }, fullWidth) {
    const { width, bottom } = this.#scale;
    const [first] = this.#times;
    const barLength = barLabel && first !== undefined ? bucketEnd(first) - first : 0;
    const labelWidth = barLength > 27 * DAY_MS ? MONTH_LABEL_WIDTH : TIME_LABEL_WIDTH;
    // Up to five labels may stand closer than the others, so that a phone shows enough of them.
    const crowdedSteps = clamp(Math.floor((1.6 * width) / TIME_LABEL_WIDTH), 2, 5);
    const fittingSteps = Math.max(crowdedSteps, Math.floor(width / labelWidth));
    // Ticks that are closer than the bars would put dates such as 17 March under a month's bar.
    const barCount = (range.to - range.from) / barLength;
    const maxSteps = Math.min(fittingSteps, Math.ceil(barCount) + 1);
    return timeTicks(range, zone, maxSteps).map(({ time, text }) => {
      if (centresLabels && time >= range.to) return null;
      const x = centresLabels ? this.#bucketCentreX(time) : this.#x(time);
      const labelX = Math.min(x, fullWidth - (CHARACTER_WIDTH * text.length) / 2);
      return [
        !centresLabels &&
          svg("line", { class: "grid faint", x1: x, x2: x, y1: PLOT_TOP, y2: bottom }),
        svg("text", { x: labelX, y: bottom + 19, "text-anchor": "middle" }, text),
      ];
    });
  }

  /** @param {ChartData} data */
  #periods({ periods = [], range }) {
    const visible = periods.filter(({ from, to }) => from < range.to && to > range.from);
    const height = this.#scale.bottom - PLOT_TOP;
    const areas = visible.map(({ from, to }) => {
      const width = Math.max(this.#x(to) - this.#x(from), 2);
      return svg("rect", { x: this.#x(from), y: PLOT_TOP, width, height });
    });
    return areas.length > 0 && svg("g", "periods", areas);
  }

  /** @param {ChartData} data */
  #limitLines({ limits = [] }) {
    const { left, width } = this.#scale;
    return limits.map(({ value, text, className }) => {
      const y = this.#y(value);
      const labelY = y < PLOT_TOP + 8 ? y + 13 : y - 5;
      return svg(
        "g",
        `limit ${className}`,
        svg("line", { x1: left, x2: left + width, y1: y, y2: y }),
        svg("text", { x: left + 4, y: labelY }, text),
      );
    });
  }

  /** @param {ChartSeries} series */
  #seriesShapes({ segments, colour }) {
    const withBand = segments.filter((segment) => segment.some(({ min, max }) => min < max));
    const bands = withBand.map((segment) => {
      const top = this.#coordinates(segment, "max");
      const bottom = this.#coordinates(segment, "min").reverse();
      return `M${[...top, ...bottom].join("L")}Z`;
    });
    const lines = segments.map((segment) => `M${this.#coordinates(segment, "mean").join("L")}`);
    const isolatedPoints = segments.filter((segment) => segment.length === 1).flat();
    return svg(
      "g",
      `series c${colour}`,
      svg("path", { class: "band", d: bands.join("") }),
      svg("path", { class: "line", d: lines.join("") }),
      isolatedPoints.map((point) => this.#dot(point, 2.5)),
    );
  }

  /**
   * The bars of one series. Unless they are stacked, the bars of a bucket stand side by side.
   * @param {Extents} extents
   * @param {number} index The series' position.
   * @param {ChartData} data
   */
  #bars(extents, index, { series, bucketEnd, stacked, isPartial }) {
    const { colour } = series[index];
    const places = stacked ? 1 : series.length;
    const bars = extents.map(({ time, low, high }) => {
      const bucketWidth = this.#x(bucketEnd(time)) - this.#x(time);
      const width = Math.min((bucketWidth * BAR_FILL) / places, MAX_BAR_WIDTH);
      return svg("rect", {
        class: isPartial?.(time) && "partial",
        x: this.#bucketCentreX(time) + width * ((stacked ? 0 : index) - places / 2),
        y: this.#y(high),
        width: Math.max(width, 1),
        height: Math.max(this.#y(low) - this.#y(high), stacked ? 0 : 1),
      });
    });
    return svg("g", `series c${colour}`, bars);
  }

  /**
   * @param {ChartPoint[]} points
   * @param {"mean" | "min" | "max"} statistic
   */
  #coordinates(points, statistic) {
    return points.map((point) => {
      const x = this.#bucketCentreX(point.time);
      const y = this.#y(point[statistic]);
      return `${x.toFixed(1)} ${y.toFixed(1)}`;
    });
  }

  /**
   * @param {ChartPoint} point
   * @param {number} radius
   */
  #dot(point, radius) {
    return svg("circle", {
      cx: this.#bucketCentreX(point.time),
      cy: this.#y(point.mean),
      r: radius,
    });
  }

  /**
   * Marks one bucket and shows its values in the tooltip. An index out of range hides both.
   * @param {number} index
   * @param {number} [pointedValue] The value at the pointer's height.
   */
  #setCursor(index, pointedValue) {
    const time = this.#times[index];
    this.#cursor = time === undefined ? -1 : index;
    setChildren(this.#overlay);
    if (time === undefined || !this.#data) return this.#tooltip.hide();
    const { barLabel, bucketEnd, zone, stacked, periods = [] } = this.#data;
    const x = this.#bucketCentreX(time);
    const entries = this.#data.series.flatMap((series) => {
      const point = series.segments.flat().find((candidate) => candidate.time === time);
      return point ? { series, point } : [];
    });
    setChildren(
      this.#overlay,
      svg("line", { class: "cursor", x1: x, x2: x, y1: PLOT_TOP, y2: this.#scale.bottom }),
      !barLabel &&
        entries.map(({ series, point }) =>
          svg("g", `series c${series.colour}`, this.#dot(point, 4)),
        ),
    );
    const overlapping = periods.filter(({ from, to }) => from < bucketEnd(time) && to > time);
    const notes = [...new Set(overlapping.map(({ text }) => text))];
    const heading = barLabel?.(time) ?? formatDateTime(time, zone);
    this.#tooltip.show({ heading, entries, notes, stacked, x }, pointedValue);
  }

  #clearCursor() {
    this.#dragStartX = null;
    this.#setCursor(-1);
  }

  /** @param {PointerEvent} event */
  #pointerX(event) {
    const { left, width } = this.#scale;
    return clamp(event.clientX - this.element.getBoundingClientRect().left, left, left + width);
  }

  /** @param {PointerEvent} event */
  #pointerValue(event) {
    const { low, high, bottom } = this.#scale;
    const y = event.clientY - this.element.getBoundingClientRect().top;
    return high - ((y - PLOT_TOP) / (bottom - PLOT_TOP)) * (high - low);
  }

  /** @param {PointerEvent} event */
  #onPointerDown(event) {
    if (event.button !== 0) return;
    if (this.onZoom) this.#dragStartX = this.#pointerX(event);
    this.element.setPointerCapture(event.pointerId);
    this.#onPointerMove(event);
  }

  /** @param {PointerEvent} event */
  #onPointerMove(event) {
    const x = this.#pointerX(event);
    const distances = this.#times.map((time) => Math.abs(this.#bucketCentreX(time) - x));
    const nearest = Math.min(...distances);
    const isNear = nearest < MAX_HOVER_DISTANCE || this.#data?.barLabel;
    this.#setCursor(isNear ? distances.indexOf(nearest) : -1, this.#pointerValue(event));
    if (this.#dragStartX === null) return;
    const selection = svg("rect", {
      class: "zoom-selection",
      x: Math.min(x, this.#dragStartX),
      width: Math.abs(x - this.#dragStartX),
      y: PLOT_TOP,
      height: this.#scale.bottom - PLOT_TOP,
    });
    this.#overlay.append(selection);
  }

  /** @param {PointerEvent} event */
  #onPointerUp(event) {
    const startX = this.#dragStartX;
    const endX = this.#pointerX(event);
    this.#dragStartX = null;
    if (startX === null || Math.abs(endX - startX) < MIN_DRAG_DISTANCE || !this.#data) return;
    const { from, to } = this.#data.range;
    /** @param {number} x */
    const timeAt = (x) => from + ((x - this.#scale.left) / this.#scale.width) * (to - from);
    this.#zoomTo(timeAt(Math.min(startX, endX)), timeAt(Math.max(startX, endX)));
  }

  /** @param {PointerEvent} event */
  #onPointerLeave(event) {
    // On a touch screen this event follows every tap, and the tooltip must stay visible.
    if (event.pointerType === "mouse") this.#clearCursor();
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    if (!this.#data || event.ctrlKey || event.metaKey || event.altKey) return;
    const { from, to } = this.#data.range;
    const lastIndex = this.#times.length - 1;
    const centre = this.#times[this.#cursor] ?? (from + to) / 2;
    const length = to - from;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () =>
        this.#setCursor(this.#cursor < 0 ? lastIndex : Math.max(this.#cursor - 1, 0)),
      ArrowRight: () => this.#setCursor(Math.min(this.#cursor + 1, lastIndex)),
      Home: () => this.#setCursor(0),
      End: () => this.#setCursor(lastIndex),
      ArrowUp: this.#tooltip.isCut ? () => this.#tooltip.scroll(-1) : undefined,
      ArrowDown: this.#tooltip.isCut ? () => this.#tooltip.scroll(1) : undefined,
      Escape: () => this.#clearCursor(),
      "+": () => this.#zoomTo(centre - length / 4, centre + length / 4),
      "-": () => this.#zoomTo(centre - length, centre + length),
    };
    const action = actions[event.key];
    if (!action) return;
    action();
    event.preventDefault();
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #zoomTo(from, to) {
    this.#clearCursor();
    const start = Math.max(0, Math.floor(from / SECOND_MS) * SECOND_MS);
    const end = Math.ceil(to / SECOND_MS) * SECOND_MS;
    this.onZoom?.({ from: start, to: Math.max(end, start + MIN_ZOOM_MS) });
  }
}
