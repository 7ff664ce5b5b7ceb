// A thing's Charts tab: its tiles and its toolbar, and the loading of its charts.

import { getJson, listAll } from "../lib/api.js";
import { periodName, periodsFor } from "../lib/calendar.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { DAY_MS, MINUTE_MS } from "../lib/durations.js";
import {
  distinctFieldLabels,
  distinctThingNames,
  loadFields,
  settingsOf,
  watchedFields,
} from "../lib/fields.js";
import { formatCount, formatDateTime, formatWarning } from "../lib/format.js";
import { field, input, NAME_PROPS, select } from "../lib/forms.js";
import { fetchUse, fetchValues, isChartable } from "../lib/series.js";
import { PRESETS, rangeFields, readRangeFields, toIsoRange } from "../lib/time-range.js";
import { button, emptyState, errorMessage, errorState, loading, notice, poll } from "../lib/ui.js";
import { ChartCard } from "./chart-card.js";
import { ChartSelection, MAX_COMPARED_THINGS, METER_READING } from "./chart-selection.js";
import { tileContent } from "./thing-tiles.js";

const POLL_SECONDS = 10;
/** Each refresh reads the whole range again, so a range of over a day is refreshed less often. */
const LONG_RANGE_REFRESH_MS = 2 * MINUTE_MS;

/**
 * One thing's part of the charts. `values` or `use` is null if no chart needs it.
 * @typedef {object} ThingData
 * @property {ThingFields} thingFields
 * @property {Awaited<ReturnType<typeof fetchValues>> | null} values
 * @property {Awaited<ReturnType<typeof fetchUse>> | null} use
 */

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

/**
 * @param {TimeRange} range
 * @param {string} zone
 * @param {string} [every] The length of the lines' buckets, if there are lines.
 */
function chartCaption({ from, to }, zone, every) {
  const lines =
    every &&
    `The line is the mean over time of each ${every} interval, ` +
      "and the band spans its minimum to its maximum. ";
  const span = `${formatDateTime(from, zone)} to ${formatDateTime(to, zone)}, ${zone}. `;
  return h("small", "caption", span, lines, "Drag to zoom.");
}

/** @param {LatestValues} latest */
function noCharts(latest) {
  return latest.last_seen
    ? emptyState(
        "things",
        "Nothing to chart",
        "All fields are text or hidden. Download the CSV to see them.",
      )
    : emptyState("things", "No readings yet", "Readings appear here as soon as the thing reports.");
}

/** The Charts tab: a tile for each field, a toolbar, and a chart for each selected field. */
class ThingCharts {
  /** @type {Map<string, ChartCard>} */
  cardByField = new Map();
  /** @type {Map<string, ThingFields>} */
  fieldsByThing = new Map();
  currentLoad = new AbortController();
  lastLoadTime = 0;
  tiles = h("div", { class: "tiles fields", role: "group", "aria-label": "Fields to chart" });
  toolbar = h("div", "toolbar unpadded");
  messages = h("div", "messages");
  chartList = h("div", "charts", loading());

  /**
   * @param {DomainContext} context
   * @param {ChartSelection} selection
   */
  constructor(context, selection) {
    this.context = context;
    this.selection = selection;
    this.zone = context.domain.timezone;
    this.fieldsByThing.set(selection.thing.thing, selection.thingFields);
  }

  /**
   * Changes the URL's parameters in a new history entry, and reloads the charts.
   * @param {QueryParams} changes
   */
  setParams(changes) {
    this.selection.pushParams(changes);
    this.chartList.ariaBusy = "true";
    this.loadCharts();
    this.renderControls();
  }

  /**
   * Renders the tiles and the toolbar. The keyboard focus stays on the button at the same position.
   */
  renderControls() {
    const controls = () =>
      [this.tiles, this.toolbar].flatMap((part) => [
        ...part.querySelectorAll("button"),
        ...part.querySelectorAll("select"),
      ]);
    const focusedIndex = controls().findIndex((control) => control.matches(":focus"));
    setChildren(
      this.toolbar,
      this.rangeControls(),
      this.periodControl(),
      h("div", "spacer"),
      this.viewControls(),
      this.compareControls(),
    );
    this.renderTiles();
    controls()[focusedIndex]?.focus({ preventScroll: true });
  }

  renderTiles() {
    const buttons = () => [...this.tiles.querySelectorAll("button")];
    const focusedIndex = buttons().findIndex((control) => control.matches(":focus"));
    const selected = this.selection.selectedFields;
    const labels = distinctFieldLabels(
      this.selection.thingFields,
      Object.keys(this.selection.latest.fields),
    );
    const tiles = this.selection.shownFields.map((name) =>
      this.fieldTile(name, labels.get(name) ?? name, selected),
    );
    setChildren(this.tiles, tiles);
    buttons()[focusedIndex]?.focus({ preventScroll: true });
  }

  /**
   * A field's latest value. If the field can be charted, the tile shows and hides its chart.
   * @param {string} name
   * @param {string} label
   * @param {string[]} selected
   */
  fieldTile(name, label, selected) {
    const latest = this.selection.latest.fields[name];
    const settings = this.selection.displaySettings(this.selection.thingFields, name);
    const content = tileContent(label, latest, settings, this.zone);
    if (!isChartable(latest.value)) return h("div", "tile", content);
    const isSelected = selected.includes(name);
    const toggle = () => {
      const fields = isSelected ? selected.filter((other) => other !== name) : [name, ...selected];
      if (fields.length) this.setParams({ field: fields });
    };
    return toggleButton(content, isSelected, toggle, "tile");
  }

  rangeControls() {
    const { preset } = this.selection.range;
    const presets = [...PRESETS.keys()].map((range) =>
      toggleButton(range, range === preset, () => this.setParams({ range, from: null, to: null })),
    );
    const custom = toggleButton("Custom", !preset, () => this.openRangeDialog());
    const toggleLive = () => this.setParams({ paused: this.selection.isLive });
    return [
      h(
        "div",
        { class: "segmented-control", role: "group", "aria-label": "Range" },
        presets,
        custom,
      ),
      preset &&
        toggleButton(
          [h("span", "pulse"), "Live"],
          this.selection.isLive,
          toggleLive,
          "button live",
        ),
    ];
  }

  periodControl() {
    if (!this.selection.selectedFields.some((name) => this.selection.isCounter(name))) return null;
    /** @type {[string, string][]} */
    const periods = periodsFor(this.selection.range).map((every) => [
      every,
      `Use per ${periodName(every)}`,
    ]);
    const selected =
      this.selection.params.get("per") === METER_READING ? METER_READING : this.selection.period;
    /** @type {HTMLSelectElement} */
    const control = select("per", [...periods, [METER_READING, "Meter reading"]], selected, {
      class: "period",
      "aria-label": "Counters show",
      onchange: () => this.setParams({ per: control.value }),
    });
    return control;
  }

  /** The switches for hidden fields and for stored values, where they would change anything. */
  viewControls() {
    const { thing, thingFields, latest, params, isRaw } = this.selection;
    const hidden = Object.keys(latest.fields).filter(
      (name) => settingsOf(thingFields, name).hidden,
    );
    const showsHidden = params.has("hidden");
    const toggleHidden = () => this.setParams({ hidden: !showsHidden });
    const isComputed = Object.values(thingFields.fields).some(({ expression }) => expression);
    const toggleRaw = () => {
      this.selection.pushParams({ raw: !isRaw });
      // The router fetches the latest values again, and reads the new parameter.
      return this.context.refresh();
    };
    return [
      hidden.length > 0 &&
        toggleButton(
          formatCount(hidden.length, "hidden field"),
          showsHidden,
          toggleHidden,
          "button switch",
        ),
      (isRaw || isComputed || Boolean(thing.corrections?.length)) &&
        toggleButton("Stored values", isRaw, toggleRaw, "button switch"),
    ];
  }

  compareControls() {
    /** @param {string} name */
    const remove = (name) =>
      this.setParams({ with: this.selection.compared.filter((other) => other !== name) });
    const canAdd = this.selection.compared.length < MAX_COMPARED_THINGS;
    return [
      this.selection.compared.map((name) => button(`${name} ✕`, () => remove(name))),
      canAdd && button("Compare…", () => this.openCompareDialog()),
    ];
  }

  openRangeDialog() {
    openFormDialog(
      "Choose a range",
      rangeFields(this.selection.range, this.zone),
      "Show",
      (values) => this.setParams({ range: null, ...readRangeFields(values, this.zone) }),
    );
  }

  async openCompareDialog() {
    /** @type {Thing[]} */
    const things = await listAll(this.context.paths.things);
    const others = things.filter((other) => other.thing !== this.selection.thing.thing);
    const options = others.map((other) => h("option", { value: other.thing }, other.name));
    const fields = [
      field("Thing", input("thing", "", { ...NAME_PROPS, list: "things" })),
      h("datalist", { id: "things" }, options),
    ];
    openFormDialog("Compare with another thing", fields, "Compare", ({ thing }) => {
      if (!others.some((other) => other.thing === thing)) {
        throw new Error(`There is no other thing “${thing}” in this domain.`);
      }
      this.setParams({ with: [...this.selection.compared, thing] });
    });
  }

  /**
   * The card with a field's chart, which is created once and then reused.
   * @param {string} name
   */
  chartCard(name) {
    const card =
      this.cardByField.get(name) ??
      new ChartCard(this.selection.label(name), (range) =>
        this.setParams({ range: null, ...toIsoRange(range) }),
      );
    this.cardByField.set(name, card);
    return card;
  }

  /** Fetches and draws the charts, and cancels the previous load. */
  async loadCharts() {
    this.currentLoad.abort();
    this.currentLoad = new AbortController();
    this.lastLoadTime = Date.now();
    const { signal } = this.currentLoad;
    const fields = this.selection.selectedFields;
    const range = this.selection.range;
    if (!fields.length) {
      this.chartList.ariaBusy = null;
      setChildren(this.chartList, h("div", "card", noCharts(this.selection.latest)));
      return;
    }
    try {
      const names = [this.selection.thing.thing, ...this.selection.compared];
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
    const thingFields = this.fieldsByThing.get(name) ?? (await loadFields(this.context, name));
    this.fieldsByThing.set(name, thingFields);
    const counters = fields.filter((other) => this.selection.isChartedAsUse(other));
    const others = fields.filter((other) => !counters.includes(other));
    const valuesQuery = { fields: others, range, points, raw: this.selection.isRaw };
    const useQuery = { fields: counters, range, every: this.selection.period, zone: this.zone };
    const [values, use] = await Promise.all([
      others.length ? fetchValues(paths, valuesQuery, signal) : null,
      counters.length ? fetchUse(paths, useQuery, signal) : null,
    ]);
    return { thingFields, values, use };
  }

  /**
   * One field's series, with one for each thing.
   * @param {ThingData[]} data
   * @param {string} name
   * @returns {ChartSeries[]}
   */
  fieldSeries(data, name) {
    const thingNames = distinctThingNames(data.map(({ thingFields }) => thingFields));
    return data.map(({ thingFields, values, use }, colour) => {
      const settings = this.selection.displaySettings(thingFields, name);
      const source = this.selection.isChartedAsUse(name) ? use : values;
      const segments = source?.segmentsOf(name, settings) ?? [];
      return { name: thingNames.get(thingFields.thing) ?? "", settings, colour, segments };
    });
  }

  /**
   * @param {ThingData[]} data
   * @param {string[]} fields
   * @param {TimeRange} range
   */
  drawCharts(data, fields, range) {
    const { zone } = this;
    const { values } = data[0];
    const cards = fields.map((name) => this.chartCard(name));
    this.placeCards(cards, chartCaption(range, zone, values?.every));
    for (const [index, name] of fields.entries()) {
      const series = this.fieldSeries(data, name);
      if (this.selection.isChartedAsUse(name))
        cards[index].drawUse(series, { range, zone, every: this.selection.period });
      else if (values) cards[index].drawValues(series, { range, zone, bucketMs: values.bucketMs });
    }
    const replies = data.flatMap((thingData) => [thingData.values, thingData.use]);
    const warnings = [...new Set(replies.flatMap((reply) => reply?.warnings ?? []))];
    const rawText = "These are the stored values, without corrections, computed fields and units.";
    setChildren(
      this.messages,
      this.selection.isRaw && notice(rawText),
      warnings.map((text) => notice(formatWarning(text, zone), "warning")),
    );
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
    const { from, to } = this.selection.range;
    const isDue = to - from <= DAY_MS || Date.now() - this.lastLoadTime >= LONG_RANGE_REFRESH_MS;
    if (!this.selection.isLive || !isDue || this.chartList.ariaBusy) return;
    /** @type {Promise<LatestValues>} */
    const latest = getJson(this.context.paths.thing(this.selection.thing.thing).latest, {
      raw: this.selection.isRaw,
    });
    this.selection.latest = await latest.catch(() => this.selection.latest);
    // Rendering the toolbar would close a list that the user is choosing from.
    if (this.toolbar.querySelector("select:focus")) this.renderTiles();
    else this.renderControls();
    await this.loadCharts();
  }
}

/**
 * @param {DomainContext} context
 * @param {ThingPage} page
 */
export async function thingCharts(context, page) {
  // Rules only affect the order of the fields, and a stack can be deployed without them.
  /** @type {Rule[]} */
  const rules = await listAll(context.paths.rules).catch(() => []);
  if (context.signal.aborted) return null;
  const selection = new ChartSelection(context, page, watchedFields(rules, page.thing));
  const charts = new ThingCharts(context, selection);
  charts.renderControls();
  charts.loadCharts();
  context.signal.addEventListener("abort", () => charts.currentLoad.abort());
  poll(context.signal, POLL_SECONDS, () => charts.refreshIfDue());
  return [charts.tiles, charts.toolbar, charts.messages, charts.chartList];
}
