// A time chart in SVG: each series' mean as a line, within a band from its least to its greatest value.

import { h, setChildren, setProps, svg } from "./dom.js";
import { formatDateTime, formatNumber, formatValue } from "./format.js";
import { timeTicks, valueTicks } from "./ticks.js";

const [HEIGHT, TOP, BOTTOM, RIGHT] = [236, 10, 26, 12];
const SHORTEST = 2000;

/** @typedef {{series: ChartSeries[], span: TimeRange, bucket: number, zone: string}} Data */

export class Chart {
  /** @type {Data | undefined} */
  #data;
  /**
   * The buckets that have a value, and the one under the cursor.
   * @type {number[]}
   */
  #times = [];
  #cursor = -1;
  /**
   * Where a drag began.
   * @type {number | null}
   */
  #anchor = null;
  #box = { left: 0, width: 1, low: 0, high: 1 };
  #plot = svg("g", "");
  #marks = svg("g", "");
  #tip = h("div", { class: "tip", role: "status", hidden: true });

  /** @param {string} title @param {(span: TimeRange) => void} zoom */
  constructor(title, zoom) {
    this.zoom = zoom;
    this.element = h(
      "div",
      {
        class: "chart",
        tabindex: 0,
        role: "group",
        "aria-label": `Chart of ${title}. Arrow keys read its values, and plus and minus zoom.`,
        onpointerdown: this.#press.bind(this),
        onpointermove: this.#move.bind(this),
        onpointerup: this.#release.bind(this),
        onpointercancel: () => this.#leave(),
        onpointerleave: (/** @type {PointerEvent} */ event) =>
          event.pointerType === "mouse" && this.#leave(),
        onblur: () => this.#leave(),
        onkeydown: this.#key.bind(this),
      },
      svg("svg", { height: HEIGHT, "aria-hidden": "true" }, this.#plot, this.#marks),
      this.#tip,
    );
    new ResizeObserver(() => this.#data && this.draw(this.#data)).observe(this.element);
  }

  /** @param {number} at */
  #x(at) {
    const { from, to } = this.#data?.span ?? { from: 0, to: 1 };
    return this.#box.left + Math.min(Math.max((at - from) / (to - from), 0), 1) * this.#box.width;
  }

  /** @param {number} at A bucket's start. */
  #middle(at) {
    return this.#x(at + (this.#data?.bucket ?? 0) / 2);
  }

  /** @param {number} value */
  #y(value) {
    const { low, high } = this.#box;
    return TOP + ((high - value) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  }

  /** @param {Data} data */
  draw(data) {
    this.#data = data;
    const [points, whole] = [
      data.series.flatMap((series) => series.runs.flat()),
      this.element.clientWidth,
    ];
    this.#times = [...new Set(points.map((point) => point.at))].sort((a, b) => a - b);
    if (!whole) return;
    const values = points.length
      ? valueTicks(
          Math.min(...points.map((point) => point.min)),
          Math.max(...points.map((point) => point.max)),
        )
      : [];
    const left = Math.max(40, 14 + 7 * Math.max(...values.map(({ text }) => text.length)));
    this.#box = {
      left,
      width: whole - left - RIGHT,
      low: values[0]?.value ?? 0,
      high: values.at(-1)?.value ?? 1,
    };
    const times = timeTicks(data.span, data.zone, Math.max(5, Math.floor(this.#box.width / 72)));
    setChildren(
      this.#plot,
      values.map(({ value, text }) => [
        svg("line", {
          class: "grid",
          x1: left,
          x2: whole - RIGHT,
          y1: this.#y(value),
          y2: this.#y(value),
        }),
        svg("text", { x: left - 8, y: this.#y(value) + 4, "text-anchor": "end" }, text),
      ]),
      times.map(({ at, text }) => [
        svg("line", {
          class: "grid faint",
          x1: this.#x(at),
          x2: this.#x(at),
          y1: TOP,
          y2: HEIGHT - BOTTOM,
        }),
        svg(
          "text",
          {
            x: Math.min(this.#x(at), whole - 3.5 * text.length),
            y: HEIGHT - 7,
            "text-anchor": "middle",
          },
          text,
        ),
      ]),
      data.series.map((series) => this.#shapes(series)),
      !points.length &&
        svg(
          "text",
          { class: "no-data", x: whole / 2, y: HEIGHT / 2, "text-anchor": "middle" },
          "No readings in this range",
        ),
    );
    if (this.#anchor === null) this.#point(this.#cursor);
  }

  /** @param {ChartSeries} series */
  #shapes({ runs, colour }) {
    /** @param {ChartPoint[]} run @param {"mean" | "min" | "max"} figure */
    const trace = (run, figure) =>
      run.map(
        (point) => `${this.#middle(point.at).toFixed(1)} ${this.#y(point[figure]).toFixed(1)}`,
      );
    return svg(
      "g",
      `series c${colour}`,
      svg("path", {
        class: "band",
        d: runs
          .map((run) => `M${[...trace(run, "max"), ...trace(run, "min").reverse()].join("L")}Z`)
          .join(""),
      }),
      svg("path", {
        class: "line",
        d: runs.map((run) => `M${trace(run, "mean").join("L")}`).join(""),
      }),
      runs.filter((run) => run.length === 1).map(([point]) => this.#dot(point, 2.5)),
    );
  }

  /** @param {ChartPoint} point @param {number} r */
  #dot(point, r) {
    return svg("circle", { cx: this.#middle(point.at), cy: this.#y(point.mean), r });
  }

  /**
   * Shows the values of one bucket, or of none.
   * @param {number} index
   */
  #point(index) {
    const at = this.#times[index];
    this.#cursor = at === undefined ? -1 : index;
    this.#tip.hidden = at === undefined;
    if (at === undefined || !this.#data) return void setChildren(this.#marks);
    const x = this.#middle(at);
    const found = this.#data.series.flatMap((series) =>
      series.runs
        .flat()
        .filter((point) => point.at === at)
        .map((point) => ({ series, point })),
    );
    setChildren(
      this.#marks,
      svg("line", { class: "cursor", x1: x, x2: x, y1: TOP, y2: HEIGHT - BOTTOM }),
      found.map(({ series, point }) => svg("g", `series c${series.colour}`, this.#dot(point, 4))),
    );
    setChildren(
      this.#tip,
      h("small", "", formatDateTime(at, this.#data.zone)),
      found.map(({ series, point }) =>
        h(
          "div",
          "",
          h("i", `swatch c${series.colour}`),
          h("span", "", series.name),
          h("b", "", formatValue(point.mean, series.unit)),
          point.min < point.max &&
            h("small", "", `${formatNumber(point.min)} to ${formatNumber(point.max)}`),
        ),
      ),
    );
    const room = this.element.clientWidth - this.#tip.offsetWidth;
    this.#tip.style.left = `${Math.max(0, x + 14 <= room ? x + 14 : x - 14 - this.#tip.offsetWidth)}px`;
  }

  /** @param {PointerEvent} event */
  #position(event) {
    const { left, width } = this.#box;
    return Math.min(
      Math.max(event.clientX - this.element.getBoundingClientRect().left, left),
      left + width,
    );
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (event.button) return;
    this.#anchor = this.#position(event);
    this.element.setPointerCapture(event.pointerId);
    this.#move(event);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const x = this.#position(event);
    const distances = this.#times.map((at) => Math.abs(this.#middle(at) - x));
    const nearest = Math.min(...distances);
    this.#point(nearest < 40 ? distances.indexOf(nearest) : -1);
    if (this.#anchor === null) return;
    const area = {
      x: Math.min(x, this.#anchor),
      width: Math.abs(x - this.#anchor),
      y: TOP,
      height: HEIGHT - TOP - BOTTOM,
    };
    this.#marks.append(setProps(svg("rect", "zoom-selection"), area));
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const [anchor, x] = [this.#anchor, this.#position(event)];
    this.#anchor = null;
    if (anchor === null || Math.abs(x - anchor) < 8 || !this.#data) return;
    const { from, to } = this.#data.span;
    const [start, end] = [Math.min(x, anchor), Math.max(x, anchor)].map(
      (x) => from + ((x - this.#box.left) / this.#box.width) * (to - from),
    );
    this.#zoomTo(start, end);
  }

  /** @param {number} from @param {number} to */
  #zoomTo(from, to) {
    this.#leave();
    const start = Math.max(0, Math.floor(from / 1000) * 1000);
    this.zoom({ from: start, to: Math.max(Math.ceil(to / 1000) * 1000, start + SHORTEST) });
  }

  #leave() {
    this.#anchor = null;
    this.#point(-1);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (!this.#data || event.ctrlKey || event.metaKey || event.altKey) return;
    const [{ from, to }, last] = [this.#data.span, this.#times.length - 1];
    const [centre, length] = [this.#times[this.#cursor] ?? (from + to) / 2, to - from];
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      ArrowLeft: () => this.#point(this.#cursor < 0 ? last : Math.max(this.#cursor - 1, 0)),
      ArrowRight: () => this.#point(Math.min(this.#cursor + 1, last)),
      Home: () => this.#point(0),
      End: () => this.#point(last),
      Escape: () => this.#leave(),
      "+": () => this.#zoomTo(centre - length / 4, centre + length / 4),
      "-": () => this.#zoomTo(centre - length, centre + length),
    };
    keys[event.key]?.();
    if (keys[event.key]) event.preventDefault();
  }
}
