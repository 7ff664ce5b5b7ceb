// What a domain has for the editor to offer: its things, their labels and their fields.

import { getJson, listAll } from "../lib/api.js";
import { distinctThingNames, hasLabels, loadFieldsByThing, settingsOf } from "../lib/fields.js";
import { formatCount } from "../lib/format.js";
import { commonLabelKeys, fieldChoices, loadLatestOf } from "../lib/things.js";

/** The fields to choose from are those of this many things, since each thing costs a read. */
const MAX_THINGS_SAMPLED = 300;
const MAX_STATES_SAMPLED = 5;

/**
 * A widget's named query with the things and fields that it takes over from the widget.
 * @param {Widget} widget
 * @param {WidgetQuery} query
 * @returns {WidgetQuery}
 */
export const inherited = ({ things, labels, except, fields, fn }, query) => ({
  things,
  except,
  fields,
  fn,
  ...query,
  labels: { ...labels, ...query.labels },
});

export class Catalogue {
  /** @type {Map<string, LatestValues>} */
  latestByThing = new Map();
  /** @type {Set<string>} */
  statesRead = new Set();
  /** @type {Set<string>} */
  stateProperties = new Set();

  /**
   * @param {DomainContext} context
   * @param {Thing[]} things
   * @param {Map<string, ThingFields>} fieldsByThing
   * @param {Rule[]} rules
   */
  constructor(context, things, fieldsByThing, rules) {
    this.context = context;
    this.things = things;
    this.fieldsByThing = fieldsByThing;
    this.watchedFields = rules.flatMap((rule) => rule.field ?? []);
    this.names = distinctThingNames(things);
    this.labelKeys = commonLabelKeys(things);
  }

  /** @param {DomainContext} context */
  static async load(context) {
    /** @type {[Thing[], Map<string, ThingFields>, Rule[]]} */
    const [things, fieldsByThing, rules] = await Promise.all([
      listAll(context.paths.things),
      loadFieldsByThing(context),
      listAll(context.paths.rules),
    ]);
    return new Catalogue(context, things, fieldsByThing, rules);
  }

  /**
   * One thing's name, or else the number of the things.
   * @param {Thing[]} things
   */
  describe(things) {
    return things.length === 1
      ? this.names.get(things[0].thing)
      : formatCount(things.length, "thing");
  }

  /** @param {WidgetQuery} query */
  selected({ things = [], labels = {}, except = [] }) {
    return this.things
      .filter((thing) => hasLabels(thing, labels) && !except.includes(thing.thing))
      .filter(({ thing }) => !things.length || things.includes(thing));
  }

  /**
   * The selected things that are known to have one of the query's fields.
   * @param {WidgetQuery} query
   */
  reporting(query) {
    return this.selected(query).filter(({ thing }) => {
      const reported = this.latestByThing.get(thing)?.fields ?? {};
      return query.fields?.some((field) => Object.hasOwn(reported, field));
    });
  }

  /**
   * Finds out which fields the things of a widget's queries have.
   * @param {Partial<Widget>} widget
   * @returns {Promise<boolean>} Whether anything was read.
   */
  async loadFor(widget) {
    if (widget.kind === "control") return this.loadStates(widget);
    const names = [widget, ...Object.values(widget.queries ?? {})]
      .flatMap((query) => this.selected(query).slice(0, MAX_THINGS_SAMPLED))
      .map(({ thing }) => thing)
      .filter((thing) => !this.latestByThing.has(thing));
    const found = await loadLatestOf(this.context.paths, names);
    for (const thing of names) {
      this.latestByThing.set(thing, found.get(thing) ?? { thing, last_seen: null, fields: {} });
    }
    return names.length > 0;
  }

  /**
   * Finds out which properties the states of a few of the selected things have.
   * @param {WidgetQuery} query
   */
  async loadStates(query) {
    const sample = this.selected(query).slice(0, MAX_STATES_SAMPLED);
    const unread = sample.filter(({ thing }) => !this.statesRead.has(thing));
    for (const { thing } of unread) {
      /** @type {{desired?: JsonObject, reported?: JsonObject}} */
      const { desired, reported } = await getJson(this.context.paths.thing(thing).state);
      for (const name of Object.keys({ ...desired, ...reported })) this.stateProperties.add(name);
      this.statesRead.add(thing);
    }
    return unread.length > 0;
  }

  /** @param {WidgetQuery} query */
  fieldsOf(query) {
    const latest = this.selected(query).flatMap(({ thing }) => this.latestByThing.get(thing) ?? []);
    return fieldChoices(latest, this.fieldsByThing, this.watchedFields);
  }

  /**
   * The first of the query's fields, with the settings that its things agree on.
   * @param {WidgetQuery} query
   */
  firstField(query) {
    return this.fieldsOf(query).find(({ field }) => field === query.fields?.[0]);
  }

  /**
   * Whether the things give the query's first field different units or display names. The unit
   * alone does not tell, since electricity and heat can both be in kWh.
   * @param {WidgetQuery} query
   */
  mixesMeasures(query) {
    const measures = this.reporting(query).map(({ thing }) => {
      const { name, unit } = settingsOf(this.fieldsByThing.get(thing), query.fields?.[0] ?? "");
      return JSON.stringify([name, unit]);
    });
    return new Set(measures).size > 1;
  }
}
