// A thing's charts. The URL holds the range, the fields and the compared things, so a view can be
// shared.

import { getJson, listAll, withQuery } from "../lib/api.js";
import { Chart } from "../lib/chart.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { DAY_MS, MINUTE_MS } from "../lib/durations.js";
import { formatDateTime, formatValue, relativeTime, unitOf } from "../lib/format.js";
import { field, input, NAME_PROPS } from "../lib/forms.js";
import { thingHref } from "../lib/links.js";
import { fetchSegments, isChartable } from "../lib/series.js";
import {
  PRESETS,
  rangeFields,
  rangeFromParams,
  readRangeFields,
  toIsoRange,
} from "../lib/time-range.js";
import { button, emptyState, errorMessage, errorState, loading, notice, poll } from "../lib/ui.js";

const DEFAULT_CHARTS = 3;
const MAX_CHARTS = 12;
const MAX_COMPARED_THINGS = 5;
const POLL_SECONDS = 10;
/** Each refresh reads the whole range again, so a range of over a day is refreshed less often. */
const LONG_RANGE_REFRESH_MS = 2 * MINUTE_MS;

/** @typedef {{chart: Chart, legend: HTMLElement, element: HTMLElement}} ChartCard */
/** @typedef {{thing: Thing} & Awaited<ReturnType<typeof fetchSegments>>} ThingData */

/**
 * The names of the things that the URL compares with `thing`.
 * @param {URLSearchParams} params
 * @param {Thing} thing
 */
export function comparedThings(params, thing) {
  const names = [...new Set(params.getAll("with"))];
  return names.filter((name) => name !== thing.thing).slice(0, MAX_COMPARED_THINGS);
}

/**
 * @param {Child} label
 * @param {boolean} isPressed
 * @param {() => unknown} onclick
 */
function toggleButton(label, isPressed, onclick, className = "") {
  return h(
    "button",
    { type: "button", class: className, "aria-pressed": String(isPressed), onclick },
    label,
  );
}

/** @param {ChartSeries[]} series */
function legendEntries(series) {
  return series.map(({ name, unit, colour }) => {
    const differingUnit = unit !== series[0].unit && ` (${unit || "no unit"})`;
    return h("span", "", h("i", `swatch c${colour}`), name, differingUnit);
  });
}

/**
 * @param {TimeRange} range
 * @param {string} zone
 * @param {string} every The length of a bucket.
 */
function chartCaption({ from, to }, zone, every) {
  const text =
    `${formatDateTime(from, zone)} to ${formatDateTime(to, zone)}, ${zone}. ` +
    `The line is the mean of each ${every} interval, ` +
    "and the band spans its minimum to its maximum. Drag to zoom.";
  return h("small", "caption", text);
}

/** @param {LatestValues} latest */
function noCharts(latest) {
  return latest.last_seen
    ? emptyState("things", "Nothing to chart", "All fields are text. Download the CSV to see them.")
    : emptyState("things", "No readings yet", "Readings appear here as soon as the thing reports.");
}

/** The Charts tab: a tile for each field, a toolbar, and a chart for each selected field. */
class ThingCharts {
  /** @type {Map<string, ChartCard>} */
  cardByField = new Map();
  /** @type {Map<string, Thing>} */
  thingByName = new Map();
  currentLoad = new AbortController();
  lastLoadTime = 0;
  tiles = h("div", { class: "tiles fields", role: "group", "aria-label": "Fields to chart" });
  toolbar = h("div", "toolbar unpadded");
  messages = h("div", "messages");
  chartList = h("div", "charts", loading());

  /**
   * @param {DomainContext} context
   * @param {Thing} thing
   * @param {LatestValues} latest
   */
  constructor(context, thing, latest) {
    this.context = context;
    this.thing = thing;
    this.latest = latest;
    this.params = context.params;
    this.zone = context.domain.timezone;
    this.thingByName.set(thing.thing, thing);
  }

  get range() {
    return rangeFromParams(this.params, this.zone);
  }

  get isLive() {
    return Boolean(this.range.preset) && !this.params.has("paused");
  }

  /**
   * The fields that the URL names. By default the first numeric fields, or else the first booleans.
   */
  get selectedFields() {
    if (this.params.has("field"))
      return [...new Set(this.params.getAll("field"))].slice(0, MAX_CHARTS);
    const chartable = Object.entries(this.latest.fields).filter(([, { value }]) =>
      isChartable(value),
    );
    const numeric = chartable.filter(([, { value }]) => typeof value !== "boolean");
    return (numeric.length ? numeric : chartable).map(([name]) => name).slice(0, DEFAULT_CHARTS);
  }

  get compared() {
    return comparedThings(this.params, this.thing);
  }

  /**
   * Changes the URL's parameters in a new history entry, and reloads the charts.
   * @param {QueryParams} changes
   */
  setParams(changes) {
    const current = [...this.params.keys()].map((name) => [name, this.params.getAll(name)]);
    const page = thingHref(this.context.domain.domain, this.thing.thing);
    const href = withQuery(page, { ...Object.fromEntries(current), ...changes });
    history.pushState(null, "", href);
    this.params = new URLSearchParams(href.split("?")[1]);
    this.chartList.ariaBusy = "true";
    this.loadCharts();
    this.renderControls();
  }

  /**
   * Renders the tiles and the toolbar. The keyboard focus stays on the button at the same position.
   */
  renderControls() {
    const buttons = () =>
      [this.tiles, this.toolbar].flatMap((part) => [...part.querySelectorAll("button")]);
    const focusedIndex = buttons().findIndex((control) => control.matches(":focus"));
    const selected = this.selectedFields;
    const tiles = Object.keys(this.latest.fields).map((name) => this.fieldTile(name, selected));
    setChildren(this.tiles, tiles);
    setChildren(this.toolbar, this.rangeControls(), h("div", "spacer"), this.compareControls());
    buttons()[focusedIndex]?.focus({ preventScroll: true });
  }

  /**
   * A field's latest value. If the field can be charted, the tile shows and hides its chart.
   * @param {string} name
   * @param {string[]} selected
   */
  fieldTile(name, selected) {
    const { value, timestamp } = this.latest.fields[name];
    const content = [
      h("small", "", name),
      h("b", "", formatValue(value, unitOf(this.thing, name))),
      h("small", "", relativeTime(timestamp, this.zone)),
    ];
    if (!isChartable(value)) return h("div", "tile", content);
    const isSelected = selected.includes(name);
    const toggle = () => {
      const fields = isSelected ? selected.filter((other) => other !== name) : [name, ...selected];
      if (fields.length) this.setParams({ field: fields });
    };
    return toggleButton(content, isSelected, toggle, "tile");
  }

  rangeControls() {
    const { preset } = this.range;
    const presets = [...PRESETS.keys()].map((range) =>
      toggleButton(range, range === preset, () => this.setParams({ range, from: null, to: null })),
    );
    const custom = toggleButton("Custom", !preset, () => this.openRangeDialog());
    const toggleLive = () => this.setParams({ paused: this.isLive });
    return [
      h(
        "div",
        { class: "segmented-control", role: "group", "aria-label": "Range" },
        presets,
        custom,
      ),
      preset && toggleButton([h("span", "pulse"), "Live"], this.isLive, toggleLive, "button live"),
    ];
  }

  compareControls() {
    /** @param {string} name */
    const remove = (name) =>
      this.setParams({ with: this.compared.filter((other) => other !== name) });
    const canAdd = this.compared.length < MAX_COMPARED_THINGS;
    return [
      this.compared.map((name) => button(`${name} ✕`, () => remove(name))),
      canAdd && button("Compare…", () => this.openCompareDialog()),
    ];
  }

  openRangeDialog() {
    openFormDialog("Choose a range", rangeFields(this.range, this.zone), "Show", (values) =>
      this.setParams({ range: null, ...readRangeFields(values, this.zone) }),
    );
  }

  async openCompareDialog() {
    /** @type {Thing[]} */
    const things = await listAll(this.context.paths.things);
    const others = things.filter((other) => other.thing !== this.thing.thing);
    const options = others.map((other) => h("option", { value: other.thing }, other.name));
    const fields = [
      field("Thing", input("thing", "", { ...NAME_PROPS, list: "things" })),
      h("datalist", { id: "things" }, options),
    ];
    openFormDialog("Compare with another thing", fields, "Compare", ({ thing }) => {
      if (!others.some((other) => other.thing === thing)) {
        throw new Error(`There is no other thing “${thing}” in this domain.`);
      }
      this.setParams({ with: [...this.compared, thing] });
    });
  }

  /**
   * The card with a field's chart, which is created once and then reused.
   * @param {string} name
   */
  chartCard(name) {
    const existing = this.cardByField.get(name);
    if (existing) return existing;
    const chart = new Chart(name, (range) => this.setParams({ range: null, ...toIsoRange(range) }));
    const legend = h("div", "legend");
    const unit = unitOf(this.thing, name);
    const heading = h("h2", "", name, unit && h("span", "muted", ` ${unit}`));
    const element = h("section", "card", h("header", "card-head", heading, legend), chart.element);
    const card = { chart, legend, element };
    this.cardByField.set(name, card);
    return card;
  }

  /** Fetches and draws the charts, and cancels the previous load. */
  async loadCharts() {
    this.currentLoad.abort();
    this.currentLoad = new AbortController();
    this.lastLoadTime = Date.now();
    const { signal } = this.currentLoad;
    const fields = this.selectedFields;
    const range = this.range;
    if (!fields.length) {
      this.chartList.ariaBusy = null;
      setChildren(this.chartList, h("div", "card", noCharts(this.latest)));
      return;
    }
    try {
      const names = [this.thing.thing, ...this.compared];
      const data = await Promise.all(
        names.map((name) => this.fetchThingData(name, fields, range, signal)),
      );
      if (signal.aborted) return;
      this.drawCharts(data, fields, range);
    } catch (error) {
      if (signal.aborted) return;
      this.showLoadError(error);
    }
    this.chartList.ariaBusy = null;
  }

  /**
   * @param {string} name
   * @param {string[]} fields
   * @param {TimeRange} range
   * @param {AbortSignal} signal
   * @returns {Promise<ThingData>}
   */
  async fetchThingData(name, fields, range, signal) {
    const paths = this.context.paths.thing(name);
    const points = Math.min(800, Math.max(400, this.chartList.clientWidth || innerWidth));
    /** @type {Thing} */
    const thing = this.thingByName.get(name) ?? (await getJson(paths.self));
    this.thingByName.set(name, thing);
    return { thing, ...(await fetchSegments(paths, { fields, range, points }, signal)) };
  }

  /**
   * @param {ThingData[]} data
   * @param {string[]} fields
   * @param {TimeRange} range
   */
  drawCharts(data, fields, range) {
    const { bucketMs, every } = data[0];
    const cards = fields.map((name) => this.chartCard(name));
    this.placeCards(cards, chartCaption(range, this.zone, every));
    for (const [index, { chart, legend }] of cards.entries()) {
      const series = data.map(({ thing, segmentsByField }, colour) => ({
        name: thing.name ?? thing.thing,
        unit: unitOf(thing, fields[index]),
        colour,
        segments: segmentsByField[index],
      }));
      setChildren(legend, series.length > 1 && legendEntries(series));
      chart.draw({ series, range, bucketMs, zone: this.zone });
    }
    const warnings = [...new Set(data.flatMap((thingData) => thingData.warnings))];
    const notices = warnings.map((text) => notice(text, "warning"));
    setChildren(this.messages, notices);
  }

  /**
   * Leaves the cards alone if they are already in place, so that a chart keeps the keyboard focus.
   * @param {ChartCard[]} cards
   * @param {HTMLElement} caption
   */
  placeCards(cards, caption) {
    const elements = cards.map((card) => card.element);
    const { children } = this.chartList;
    const areInPlace =
      children.length === elements.length + 1 &&
      elements.every((element, index) => children[index] === element);
    if (areInPlace) this.chartList.lastChild?.replaceWith(caption);
    else setChildren(this.chartList, elements, caption);
  }

  /**
   * A failed background refresh leaves the charts visible. Any other failure replaces them.
   * @param {unknown} error
   */
  showLoadError(error) {
    const wasBackgroundRefresh = !this.chartList.ariaBusy && this.cardByField.size > 0;
    if (wasBackgroundRefresh) {
      const text = `The charts could not be refreshed. ${errorMessage(error)}`;
      setChildren(this.messages, notice(text, "error"));
    } else {
      const retry = () => this.loadCharts();
      setChildren(this.chartList, errorState(error, retry));
    }
  }

  async refreshIfDue() {
    const { from, to } = this.range;
    const isDue = to - from <= DAY_MS || Date.now() - this.lastLoadTime >= LONG_RANGE_REFRESH_MS;
    if (!this.isLive || !isDue || this.chartList.ariaBusy) return;
    /** @type {Promise<LatestValues>} */
    const latest = getJson(this.context.paths.thing(this.thing.thing).latest);
    this.latest = await latest.catch(() => this.latest);
    this.renderControls();
    await this.loadCharts();
  }
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {LatestValues} latest
 */
export function thingCharts(context, thing, latest) {
  const charts = new ThingCharts(context, thing, latest);
  charts.renderControls();
  charts.loadCharts();
  context.signal.addEventListener("abort", () => charts.currentLoad.abort());
  poll(context.signal, POLL_SECONDS, () => charts.refreshIfDue());
  return [charts.tiles, charts.toolbar, charts.messages, charts.chartList];
}
