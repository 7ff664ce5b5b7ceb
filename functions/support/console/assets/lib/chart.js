// A time chart in SVG. Each series is a line through its means, in a band from minimum to maximum,
// or a bar for each bucket.

import { h, setChildren, svg } from "./dom.js";
import { SECOND_MS } from "./durations.js";
import { formatWithSettings } from "./fields.js";
import { formatDateTime } from "./format.js";
import { timeTicks, valueTicks } from "./ticks.js";

// These lengths are in pixels.
const HEIGHT = 236;
const PLOT_TOP = 10;
const PLOT_BOTTOM = HEIGHT - 26;
const RIGHT_MARGIN = 12;
const CHARACTER_WIDTH = 7;
const TIME_LABEL_WIDTH = 72;
const TOOLTIP_OFFSET = 14;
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
 */

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * @param {ChartSeries} series
 * @param {ChartPoint} point
 */
function tooltipRow(series, point) {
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

/** A chart with a tooltip and zooming, by pointer or by keyboard. It redraws when it is resized. */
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
  /** The plot's left edge and width in pixels, and the values at its bottom and top. */
  #scale = { left: 0, width: 1, low: 0, high: 1 };
  #plot = svg("g", "");
  #overlay = svg("g", "");
  #tooltip = h("div", { class: "tip", role: "status", hidden: true });

  /**
   * @param {string} title
   * @param {(range: TimeRange) => void} onZoom
   */
  constructor(title, onZoom) {
    this.onZoom = onZoom;
    this.element = h(
      "div",
      {
        class: "chart",
        tabindex: 0,
        role: "group",
        "aria-label": `Chart of ${title}. Use the arrow keys to read values, and plus or minus to zoom.`,
        onpointerdown: this.#onPointerDown.bind(this),
        onpointermove: this.#onPointerMove.bind(this),
        onpointerup: this.#onPointerUp.bind(this),
        onpointerleave: this.#onPointerLeave.bind(this),
        onpointercancel: () => this.#clearCursor(),
        onblur: () => this.#clearCursor(),
        onkeydown: this.#onKeyDown.bind(this),
      },
      svg("svg", { height: HEIGHT, "aria-hidden": "true" }, this.#plot, this.#overlay),
      this.#tooltip,
    );
    new ResizeObserver(() => this.#data && this.draw(this.#data)).observe(this.element);
  }

  /** @param {ChartData} data */
  draw(data) {
    this.#data = data;
    const points = data.series.flatMap((series) => series.segments.flat());
    this.#times = [...new Set(points.map((point) => point.time))].sort((a, b) => a - b);
    const fullWidth = this.element.clientWidth;
    if (!fullWidth) return;
    const ticks = this.#fitScale(points, fullWidth);
    const centre = { x: fullWidth / 2, y: HEIGHT / 2, "text-anchor": "middle" };
    setChildren(
      this.#plot,
      this.#valueAxis(ticks),
      this.#timeAxis(data, fullWidth),
      data.series.map((series, index) =>
        data.barLabel ? this.#bars(series, index, data) : this.#seriesShapes(series),
      ),
      !points.length && svg("text", { class: "no-data", ...centre }, "No readings in this range"),
    );
    if (this.#dragStartX === null) this.#setCursor(this.#cursor);
  }

  /**
   * Sets the scale so that all points and value labels fit, and returns the value ticks.
   * @param {ChartPoint[]} points
   * @param {number} fullWidth
   */
  #fitScale(points, fullWidth) {
    const baseline = this.#data?.barLabel ? [0] : [];
    const lowest = Math.min(...baseline, ...points.map((point) => Math.min(point.min, point.mean)));
    const highest = Math.max(
      ...baseline,
      ...points.map((point) => Math.max(point.max, point.mean)),
    );
    const ticks = points.length ? valueTicks(lowest, highest) : [];
    const longestLabel = Math.max(...ticks.map(({ text }) => text.length));
    const left = Math.max(40, CHARACTER_WIDTH * (longestLabel + 2));
    this.#scale = {
      left,
      width: fullWidth - left - RIGHT_MARGIN,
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
    const { low, high } = this.#scale;
    return PLOT_TOP + ((high - value) / (high - low)) * (PLOT_BOTTOM - PLOT_TOP);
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
  #timeAxis({ range, zone, bucketEnd, barLabel }, fullWidth) {
    const fittingSteps = Math.max(5, Math.floor(this.#scale.width / TIME_LABEL_WIDTH));
    // Ticks that are closer than the bars would put dates such as 17 March under a month's bar.
    const [first] = this.#times;
    const hasBars = barLabel && first !== undefined;
    const barCount = hasBars ? (range.to - range.from) / (bucketEnd(first) - first) : Infinity;
    const maxSteps = Math.min(fittingSteps, Math.ceil(barCount) + 1);
    return timeTicks(range, zone, maxSteps).map(({ time, text }) => {
      const x = this.#x(time);
      const labelX = Math.min(x, fullWidth - (CHARACTER_WIDTH * text.length) / 2);
      return [
        svg("line", { class: "grid faint", x1: x, x2: x, y1: PLOT_TOP, y2: PLOT_BOTTOM }),
        svg("text", { x: labelX, y: HEIGHT - 7, "text-anchor": "middle" }, text),
      ];
    });
  }

  /** @param {ChartSeries} series */
  #seriesShapes({ segments, colour }) {
    const bands = segments.map((segment) => {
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
   * The bars of one series. The bars of all series stand side by side in their bucket.
   * @param {ChartSeries} series
   * @param {number} index
   * @param {ChartData} data
   */
  #bars({ segments, colour }, index, { series, bucketEnd }) {
    const bars = segments.flat().map(({ time, mean }) => {
      const groupWidth = (this.#x(bucketEnd(time)) - this.#x(time)) * BAR_FILL;
      const width = groupWidth / series.length;
      return svg("rect", {
        x: this.#bucketCentreX(time) - groupWidth / 2 + index * width,
        y: this.#y(Math.max(mean, 0)),
        width: Math.max(width, 1),
        height: Math.max(Math.abs(this.#y(mean) - this.#y(0)), 1),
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
   */
  #setCursor(index) {
    const time = this.#times[index];
    this.#cursor = time === undefined ? -1 : index;
    this.#tooltip.hidden = time === undefined;
    setChildren(this.#overlay);
    if (time === undefined || !this.#data) return;
    const x = this.#bucketCentreX(time);
    this.#overlay.append(
      svg("line", { class: "cursor", x1: x, x2: x, y1: PLOT_TOP, y2: PLOT_BOTTOM }),
    );
    const { barLabel, zone } = this.#data;
    setChildren(this.#tooltip, h("small", "", barLabel?.(time) ?? formatDateTime(time, zone)));
    for (const series of this.#data.series) {
      const point = series.segments.flat().find((candidate) => candidate.time === time);
      if (!point) continue;
      if (!barLabel)
        this.#overlay.append(svg("g", `series c${series.colour}`, this.#dot(point, 4)));
      this.#tooltip.append(tooltipRow(series, point));
    }
    this.#placeTooltip(x);
  }

  /** @param {number} cursorX */
  #placeTooltip(cursorX) {
    const width = this.#tooltip.offsetWidth;
    const fitsOnRight = cursorX + TOOLTIP_OFFSET + width <= this.element.clientWidth;
    const left = fitsOnRight ? cursorX + TOOLTIP_OFFSET : cursorX - TOOLTIP_OFFSET - width;
    this.#tooltip.style.left = `${Math.max(0, left)}px`;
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
  #onPointerDown(event) {
    if (event.button !== 0) return;
    this.#dragStartX = this.#pointerX(event);
    this.element.setPointerCapture(event.pointerId);
    this.#onPointerMove(event);
  }

  /** @param {PointerEvent} event */
  #onPointerMove(event) {
    const x = this.#pointerX(event);
    const distances = this.#times.map((time) => Math.abs(this.#bucketCentreX(time) - x));
    const nearest = Math.min(...distances);
    const isNear = nearest < MAX_HOVER_DISTANCE || this.#data?.barLabel;
    this.#setCursor(isNear ? distances.indexOf(nearest) : -1);
    if (this.#dragStartX === null) return;
    const selection = svg("rect", {
      class: "zoom-selection",
      x: Math.min(x, this.#dragStartX),
      width: Math.abs(x - this.#dragStartX),
      y: PLOT_TOP,
      height: PLOT_BOTTOM - PLOT_TOP,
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
    this.onZoom({ from: start, to: Math.max(end, start + MIN_ZOOM_MS) });
  }
}
