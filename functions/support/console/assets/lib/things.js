// Works with many things at once: their order, their labels and their fields.

import { listAll } from "./api.js";
import { distinctFieldLabels, settingsOf, sortFields } from "./fields.js";

const MAX_LABEL_OPTIONS = 200;
/** API Gateway takes about 10 KB for a request's URL and headers together. */
const MAX_NAMES_LENGTH = 4000;

/** Compares texts so that "Flat 2" comes before "Flat 10". */
export const compareText = new Intl.Collator(undefined, { numeric: true }).compare;

/**
 * A label's value. Only own properties count, because a key can be `constructor`.
 * @param {Thing} thing
 * @param {string} key
 */
export const labelOf = ({ labels }, key) => (Object.hasOwn(labels, key) ? labels[key] : null);

/**
 * @param {Thing} thing
 * @param {string} label The label as `key:value`.
 */
export function hasLabel(thing, label) {
  const [key, value] = label.split(/:(.*)/s);
  return labelOf(thing, key) === value;
}

/**
 * The texts that occur most often, in alphabetical order.
 * @param {string[]} texts
 * @param {number} limit
 */
function mostCommon(texts, limit) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const text of texts) counts.set(text, (counts.get(text) ?? 0) + 1);
  const kept = [...counts].sort((a, b) => b[1] - a[1]).slice(0, limit);
  return kept.map(([text]) => text).sort(compareText);
}

/**
 * The most common labels, as `key:value`.
 * @param {Thing[]} things
 */
export function commonLabels(things) {
  const pairs = things.flatMap((thing) => Object.entries(thing.labels));
  const labels = pairs.map((pair) => pair.join(":"));
  return mostCommon(labels, MAX_LABEL_OPTIONS);
}

/** @param {Thing[]} things */
export function commonLabelKeys(things, limit = MAX_LABEL_OPTIONS) {
  const keys = things.flatMap((thing) => Object.keys(thing.labels));
  return mostCommon(keys, limit);
}

/**
 * Splits names into values for the parameter `things` that each fit in a URL.
 * @param {string[]} names
 */
export function nameBatches(names) {
  /** @type {string[]} */
  const batches = [];
  for (const name of new Set(names)) {
    const last = batches.at(-1);
    if (last && encodeURIComponent(last).length < MAX_NAMES_LENGTH) {
      batches[batches.length - 1] = `${last},${name}`;
    } else {
      batches.push(name);
    }
  }
  return batches;
}

/**
 * The items of a list that has one item for each thing, by the thing's name.
 * @template {{thing: string}} T
 * @param {string} path
 * @param {string[]} names
 * @returns {Promise<Map<string, T>>}
 */
async function loadByThing(path, names) {
  /** @type {T[]} */
  const items = [];
  for (const things of nameBatches(names)) items.push(...(await listAll(path, { things })));
  return new Map(items.map((item) => [item.thing, item]));
}

/**
 * @param {DomainPaths} paths
 * @param {string[]} names
 * @returns {Promise<Map<string, LatestValues>>}
 */
export const loadLatestOf = (paths, names) => loadByThing(paths.latest, names);

/**
 * @param {DomainPaths} paths
 * @param {string[]} names
 * @returns {Promise<Map<string, ThingFields>>}
 */
export const loadFieldsOf = (paths, names) => loadByThing(paths.fields, names);

/**
 * The fields that some things have reported, in the order for display. A field has a display name
 * or a unit here only if the things agree on it, and is hidden only if they all hide it.
 * @param {Iterable<LatestValues>} latestValues
 * @param {Map<string, ThingFields>} fieldsByThing
 * @param {string[]} [watched] The fields that rules watch.
 * @returns {FieldChoice[]}
 */
export function fieldChoices(latestValues, fieldsByThing, watched) {
  /** @type {Map<string, FieldSettings[]>} */
  const settingsByField = new Map();
  for (const { thing, fields } of latestValues) {
    for (const field of Object.keys(fields)) {
      if (!settingsByField.has(field)) settingsByField.set(field, []);
      settingsByField.get(field)?.push(settingsOf(fieldsByThing.get(thing), field));
    }
  }
  const entries = [...settingsByField].map(([field, all]) => [field, commonSettings(all)]);
  const common = { thing: "", name: null, fields: Object.fromEntries(entries) };
  const fields = sortFields(common, [...settingsByField.keys()].sort(compareText), watched);
  const labels = distinctFieldLabels(common, fields);
  return fields.map((field) => ({
    field,
    label: labels.get(field) ?? field,
    settings: settingsOf(common, field),
  }));
}

/**
 * @param {FieldSettings[]} all
 * @returns {FieldSettings}
 */
export function commonSettings(all) {
  /**
   * @template {keyof FieldSettings} K
   * @param {K} key
   */
  const agreed = (key) => {
    const values = new Set(all.map((settings) => settings[key]));
    values.delete(undefined);
    return values.size === 1 ? [...values][0] : undefined;
  };
  return {
    name: agreed("name"),
    unit: agreed("unit"),
    decimals: agreed("decimals"),
    order: agreed("order"),
    counter: all.find((settings) => settings.counter)?.counter,
    hidden: all.every((settings) => settings.hidden),
  };
}
