// A thing's charts. The address holds the range, the fields and the things beside it, so that a view can be shared.

import { getJson, listAll, withQuery } from "../lib/api.js";
import { Chart } from "../lib/chart.js";
import { h, setChildren } from "../lib/dom.js";
import { formatDateTime, formatValue, relativeTime, unitOf } from "../lib/format.js";
import { field, input, NAME_PROPS, openFormDialog } from "../lib/forms.js";
import { fetchRuns, isChartable } from "../lib/series.js";
import {
  PRESETS,
  rangeFields,
  rangeFromParams,
  readRangeFields,
  toIsoRange,
} from "../lib/time-range.js";
import { button, emptyState, errorMessage, errorState, loading, notice, poll } from "../lib/ui.js";

const [FIRST_CHARTS, MAX_CHARTS, MAX_THINGS] = [3, 12, 6];

/**
 * The names of the things that the address puts beside this one.
 * @param {URLSearchParams} params
 * @param {Thing} thing
 */
export function comparedThings(params, thing) {
  return [...new Set(params.getAll("with"))]
    .filter((name) => name !== thing.thing)
    .slice(0, MAX_THINGS - 1);
}

class ThingCharts {
  /** @type {Map<string, {chart: Chart, box: HTMLElement, legend: HTMLElement}>} */
  charts = new Map();
  /** @type {Map<string, Thing>} */
  things = new Map();
  fetching = new AbortController();
  loaded = 0;
  tiles = h("div", { class: "tiles fields", role: "group", "aria-label": "Fields to chart" });
  toolbar = h("div", "toolbar unpadded");
  trouble = h("div", "messages");
  list = h("div", "charts", loading());

  /** @param {DomainContext} context @param {Thing} thing @param {LatestValues} latest */
  constructor(context, thing, latest) {
    this.context = context;
    this.thing = thing;
    this.latest = latest;
    this.params = context.params;
    this.zone = context.domain.timezone;
    this.things.set(thing.thing, thing);
  }

  get span() {
    return rangeFromParams(this.params, this.zone);
  }

  get isLive() {
    return Boolean(this.span.preset) && !this.params.has("paused");
  }

  get fields() {
    if (this.params.has("field"))
      return [...new Set(this.params.getAll("field"))].slice(0, MAX_CHARTS);
    const chartable = Object.entries(this.latest.fields).filter(([, { value }]) =>
      isChartable(value),
    );
    const numbers = chartable.filter(([, { value }]) => typeof value !== "boolean");
    return (numbers.length ? numbers : chartable).map(([name]) => name).slice(0, FIRST_CHARTS);
  }

  get others() {
    return comparedThings(this.params, this.thing);
  }

  /** @param {QueryParams} changes */
  go(changes) {
    const kept = Object.fromEntries(
      [...this.params.keys()].map((name) => [name, this.params.getAll(name)]),
    );
    const address = withQuery(`${this.context.href}/things/${this.thing.thing}`, {
      ...kept,
      ...changes,
    });
    history.pushState(null, "", address);
    this.params = new URLSearchParams(address.split("?")[1]);
    this.list.ariaBusy = "true";
    this.load();
    this.drawControls();
  }

  /** Keeps the focus on the control that had it. */
  drawControls() {
    const controls = () =>
      [this.tiles, this.toolbar].flatMap((part) => [...part.querySelectorAll("button")]);
    const [focused, { preset }, fields] = [
      controls().findIndex((one) => one.matches(":focus")),
      this.span,
      this.fields,
    ];
    /** @param {Child} label @param {boolean} isOn @param {() => unknown} onclick */
    const toggle = (label, isOn, onclick, kind = "") =>
      h("button", { type: "button", class: kind, "aria-pressed": String(isOn), onclick }, label);
    setChildren(
      this.tiles,
      Object.entries(this.latest.fields).map(([name, { value, timestamp }]) => {
        const text = [
          h("small", "", name),
          h("b", "", formatValue(value, unitOf(this.thing, name))),
          h("small", "", relativeTime(timestamp, this.zone)),
        ];
        const next = fields.includes(name)
          ? fields.filter((other) => other !== name)
          : [name, ...fields];
        return isChartable(value)
          ? toggle(
              text,
              fields.includes(name),
              () => next.length && this.go({ field: next }),
              "tile",
            )
          : h("div", "tile", text);
      }),
    );
    const custom = () =>
      openFormDialog("Choose a range", rangeFields(this.span, this.zone), "Show", (values) =>
        this.go({ range: null, ...readRangeFields(values, this.zone) }),
      );
    setChildren(
      this.toolbar,
      h(
        "div",
        { class: "segmented-control", role: "group", "aria-label": "Range" },
        [...PRESETS.keys()].map((range) =>
          toggle(range, range === preset, () => this.go({ range, from: null, to: null })),
        ),
        toggle("Custom", !preset, custom),
      ),
      preset &&
        toggle(
          [h("span", "pulse"), "Live"],
          this.isLive,
          () => this.go({ paused: this.isLive }),
          "button live",
        ),
      h("div", "spacer"),
      this.others.map((name) =>
        button(`${name} ✕`, () => this.go({ with: this.others.filter((other) => other !== name) })),
      ),
      this.others.length < MAX_THINGS - 1 && button("Compare…", () => this.compare()),
    );
    controls()[focused]?.focus({ preventScroll: true });
  }

  async compare() {
    /** @type {Thing[]} */
    const things = await listAll(`${this.context.api}/things`);
    const choices = things.filter((thing) => thing.thing !== this.thing.thing);
    const suggestions = h(
      "datalist",
      { id: "things" },
      choices.map((thing) => h("option", { value: thing.thing }, thing.name)),
    );
    openFormDialog(
      "Compare with another thing",
      [field("Thing", input("thing", "", { ...NAME_PROPS, list: "things" })), suggestions],
      "Compare",
      ({ thing }) => {
        if (!choices.some((choice) => choice.thing === thing))
          throw new Error(`There is no other thing “${thing}” in this domain.`);
        this.go({ with: [...this.others, thing] });
      },
    );
  }

  /** @param {string} name */
  chartOf(name) {
    let parts = this.charts.get(name);
    if (!parts) {
      const [chart, legend, unit] = [
        new Chart(name, (span) => this.go({ range: null, ...toIsoRange(span) })),
        h("div", "legend"),
        unitOf(this.thing, name),
      ];
      const head = h(
        "header",
        "card-head",
        h("h2", "", name, unit && h("span", "muted", ` ${unit}`)),
        legend,
      );
      parts = { chart, legend, box: h("section", "card", head, chart.element) };
      this.charts.set(name, parts);
    }
    return parts;
  }

  async load() {
    this.fetching.abort();
    this.fetching = new AbortController();
    this.loaded = Date.now();
    const [{ signal }, { span, fields, zone }] = [this.fetching, this];
    const points = Math.min(800, Math.max(400, this.list.clientWidth || innerWidth));
    /** @param {string} name */
    const fetchOne = async (name) => {
      const path = `${this.context.api}/things/${encodeURIComponent(name)}`;
      /** @type {Thing} */
      const thing = this.things.get(name) ?? (await getJson(path));
      this.things.set(name, thing);
      return { thing, ...(await fetchRuns(path, fields, span, points, signal)) };
    };
    if (!fields.length) {
      this.list.ariaBusy = null;
      const text = this.latest.last_seen
        ? "Its fields are all text, which the CSV has."
        : "They show here as soon as it reports.";
      return void setChildren(
        this.list,
        h(
          "div",
          "card",
          emptyState(
            "things",
            this.latest.last_seen ? "Nothing to chart" : "No readings yet",
            text,
          ),
        ),
      );
    }
    try {
      const found = await Promise.all([this.thing.thing, ...this.others].map(fetchOne));
      if (signal.aborted) return;
      const [parts, [{ bucket, every }]] = [fields.map((name) => this.chartOf(name)), found];
      const caption = h(
        "small",
        "caption",
        `${formatDateTime(span.from, zone)} to ${formatDateTime(span.to, zone)}, ${zone}. The line is the mean of each ${every}, and the band its least to its greatest. Drag to zoom.`,
      );
      if (
        this.list.childElementCount === parts.length + 1 &&
        parts.every(({ box }, index) => this.list.children[index] === box)
      )
        this.list.lastChild?.replaceWith(caption);
      else
        setChildren(
          this.list,
          parts.map(({ box }) => box),
          caption,
        );
      parts.forEach(({ chart, legend }, index) => {
        const series = found.map(({ thing, runs }, colour) => ({
          name: thing.name ?? thing.thing,
          unit: unitOf(thing, fields[index]),
          colour,
          runs: runs[index],
        }));
        setChildren(
          legend,
          series.length > 1 &&
            series.map(({ name, unit, colour }) =>
              h(
                "span",
                "",
                h("i", `swatch c${colour}`),
                name,
                unit !== series[0].unit && ` (${unit || "no unit"})`,
              ),
            ),
        );
        chart.draw({ series, span, bucket, zone });
      });
      setChildren(
        this.trouble,
        [...new Set(found.flatMap(({ warnings }) => warnings))].map((text) =>
          notice(text, "warning"),
        ),
      );
    } catch (error) {
      if (signal.aborted) return;
      if (this.list.ariaBusy || !this.charts.size)
        setChildren(
          this.list,
          errorState(error, () => this.load()),
        );
      else
        setChildren(
          this.trouble,
          notice(`The charts are not current. ${errorMessage(error)}`, "error"),
        );
    }
    this.list.ariaBusy = null;
  }

  async renew() {
    // Each refresh reads the range again, so a long one is refreshed less often.
    const isDue = this.span.to - this.span.from <= 864e5 || Date.now() - this.loaded >= 120000;
    if (!this.isLive || !isDue || this.list.ariaBusy) return;
    /** @type {Promise<LatestValues>} */
    const latest = getJson(`${this.context.api}/things/${this.thing.thing}/metrics/latest`);
    this.latest = await latest.catch(() => this.latest);
    this.drawControls();
    await this.load();
  }
}

/** @param {DomainContext} context @param {Thing} thing @param {LatestValues} latest */
export function thingCharts(context, thing, latest) {
  const view = new ThingCharts(context, thing, latest);
  view.drawControls();
  view.load();
  context.signal.addEventListener("abort", () => view.fetching.abort());
  poll(context.signal, 10, () => view.renew());
  return [view.tiles, view.toolbar, view.trouble, view.list];
}
