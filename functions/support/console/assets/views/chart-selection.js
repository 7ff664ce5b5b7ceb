// What a thing's Charts tab shows. The URL holds the range, the fields and the compared things, so
// a view can be shared.

import { withQuery } from "../lib/api.js";
import { choosePeriod } from "../lib/calendar.js";
import { distinctFieldLabels, settingsOf, sortFields, visibleFields } from "../lib/fields.js";
import { thingHref } from "../lib/links.js";
import { isChartable } from "../lib/series.js";
import { rangeFromParams } from "../lib/time-range.js";

const DEFAULT_CHARTS = 3;
const MAX_CHARTS = 12;
export const MAX_COMPARED_THINGS = 5;
/** The value of the URL's parameter `per` that charts counters as they read, and not their use. */
export const METER_READING = "reading";

/**
 * The names of the things that the URL compares with `thing`.
 * @param {URLSearchParams} params
 * @param {Thing} thing
 */
export function comparedThings(params, thing) {
  const names = [...new Set(params.getAll("with"))];
  return names.filter((name) => name !== thing.thing).slice(0, MAX_COMPARED_THINGS);
}

/** The URL's choices, with defaults from the thing's fields and their settings. */
export class ChartSelection {
  /**
   * @param {DomainContext} context
   * @param {ThingPage} page
   * @param {string[]} watched The fields that have a rule.
   */
  constructor(context, { thing, latest, thingFields }, watched) {
    this.href = thingHref(context.domain.domain, thing.thing);
    this.thing = thing;
    this.latest = latest;
    this.thingFields = thingFields;
    this.watched = watched;
    this.params = context.params;
    this.zone = context.domain.timezone;
  }

  /** Whether the stored values are shown, without corrections and computed fields. */
  get isRaw() {
    return this.params.has("raw");
  }

  /** The fields that have a tile, in order. */
  get shownFields() {
    const arrange = this.params.has("hidden") ? sortFields : visibleFields;
    return arrange(this.thingFields, Object.keys(this.latest.fields), this.watched);
  }

  /**
   * Stored values get no unit and no rounding, because both describe the calibrated values.
   * @param {ThingFields} thingFields
   * @param {string} name
   * @returns {FieldSettings}
   */
  displaySettings(thingFields, name) {
    const settings = settingsOf(thingFields, name);
    return this.isRaw ? { hold: settings.hold } : settings;
  }

  /** @param {string} name */
  label(name) {
    const fields = [...Object.keys(this.latest.fields), name];
    return distinctFieldLabels(this.thingFields, fields).get(name) ?? name;
  }

  /** @param {string} name */
  isCounter(name) {
    const wasReplaced = this.thing.corrections?.some((entry) => entry.field === name && entry.at);
    return !this.isRaw && Boolean(settingsOf(this.thingFields, name).counter || wasReplaced);
  }

  /** @param {string} name */
  isChartedAsUse(name) {
    return this.isCounter(name) && this.params.get("per") !== METER_READING;
  }

  get period() {
    return choosePeriod(this.range, this.params.get("per"));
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
    const { fields } = this.latest;
    const chartable = this.shownFields.filter((name) => isChartable(fields[name].value));
    const numeric = chartable.filter((name) => typeof fields[name].value !== "boolean");
    return (numeric.length ? numeric : chartable).slice(0, DEFAULT_CHARTS);
  }

  get compared() {
    return comparedThings(this.params, this.thing);
  }

  /**
   * Changes the URL's parameters in a new history entry.
   * @param {QueryParams} changes
   */
  pushParams(changes) {
    const current = [...this.params.keys()].map((name) => [name, this.params.getAll(name)]);
    const href = withQuery(this.href, { ...Object.fromEntries(current), ...changes });
    history.pushState(null, "", href);
    this.params = new URLSearchParams(href.split("?")[1]);
  }
}
