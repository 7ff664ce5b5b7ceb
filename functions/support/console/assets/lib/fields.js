// Shows fields as their settings say: with display names, units and decimals, in the right order.

import { getJson, listAll, serverNow } from "./api.js";
import { DAY_MS, parseDuration, SECOND_MS } from "./durations.js";
import { formatValue } from "./format.js";

/** Fields that describe the radio link, and not what the thing measures. */
const RADIO_FIELD =
  /(^|[._])(rssi|rsrp|rsrq|snr|lqi|linkquality|f_?cnt|f_?port|dr|spreading_factor)$/i;
/** The strings that the API aggregates as numbers. */
export const PLAIN_DECIMAL = /^\s*-?(0|[1-9]\d*)(\.\d+)?\s*$/;
/** Longer than a day, so that a thing that reports daily is not stale just before each report. */
const STALE_AFTER_MS = 2 * DAY_MS;

/**
 * One thing's effective settings, with those of its profiles merged in.
 * @param {DomainContext} context
 * @param {string} thing
 * @returns {Promise<ThingFields>}
 */
export const loadFields = (context, thing) => getJson(context.paths.thing(thing).fields);

/**
 * The effective settings of many things, by the thing's name.
 * @param {DomainContext} context
 * @param {QueryParams} selection `things` or `label`. Without them, the whole domain is loaded.
 * @returns {Promise<Map<string, ThingFields>>}
 */
export async function loadFieldsByThing(context, selection = {}) {
  /** @type {ThingFields[]} */
  const items = await listAll(context.paths.fields, selection);
  return new Map(items.map((item) => [item.thing, item]));
}

/**
 * A field's settings. Only own properties count, because a field can be named `constructor`.
 * @param {{fields?: Record<string, FieldSettings>} | undefined} owner
 * @param {string} field
 * @returns {FieldSettings}
 */
export const settingsOf = (owner, field) =>
  owner?.fields && Object.hasOwn(owner.fields, field) ? owner.fields[field] : {};

/**
 * A field's display name, or else its name.
 * @param {ThingFields | undefined} thingFields
 * @param {string} field
 */
export const fieldLabel = (thingFields, field) => settingsOf(thingFields, field).name || field;

/** @param {string} [unit] */
export const isCurrencySign = (unit) => /^\p{Sc}$/u.test(unit ?? "");

/**
 * An amount with its sign where the browser's locale puts it, as in "€1.50" or "1,50 €".
 * @param {number} amount
 * @param {string} sign
 * @param {Intl.NumberFormatOptions} digits
 */
function formatMoney(amount, sign, digits) {
  const options = { style: "currency", currency: "EUR", currencyDisplay: "narrowSymbol" };
  return amount.toLocaleString(undefined, { ...options, ...digits }).replace("€", () => sign);
}

/**
 * A value with the decimals and the unit of these settings.
 * @param {unknown} value
 * @param {FieldSettings} settings
 */
export function formatWithSettings(value, { decimals, unit }) {
  const isNumeric =
    typeof value === "number" || (typeof value === "string" && PLAIN_DECIMAL.test(value));
  if (decimals === undefined || !isNumeric) return formatValue(value, unit);
  // Without this, -0.04 with one decimal would be shown as -0.0.
  const number = Number(Number(value).toFixed(decimals)) === 0 ? 0 : Number(value);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  if (unit && isCurrencySign(unit)) return formatMoney(number, unit, digits);
  return formatValue(number.toLocaleString(undefined, digits), unit);
}

/**
 * A field's value with its decimals and its unit.
 * @param {ThingFields | undefined} thingFields
 * @param {string} field
 * @param {unknown} value
 */
export const formatFieldValue = (thingFields, field, value) =>
  formatWithSettings(value, settingsOf(thingFields, field));

/**
 * Whether a value is too old to stand for the present: older than its field's `hold`, or else than
 * two days.
 * @param {string} timestamp
 * @param {FieldSettings} settings
 */
export function isStale(timestamp, { hold } = {}) {
  const maxAgeMs = hold ? parseDuration(hold).seconds * SECOND_MS : STALE_AFTER_MS;
  return serverNow() - Date.parse(timestamp) > maxAgeMs;
}

/**
 * The fields that the rules which cover a thing watch.
 * @param {Rule[]} rules
 * @param {Thing} thing
 */
export function watchedFields(rules, thing) {
  const covering = rules.filter(
    ({ things, labels }) =>
      (!things.length || things.includes(thing.thing)) && hasLabels(thing, labels),
  );
  return covering.flatMap((rule) => rule.field ?? []);
}

/**
 * @param {Thing} thing
 * @param {StringMap} labels
 */
export const hasLabels = (thing, labels) =>
  Object.entries(labels).every(([key, value]) => thing.labels[key] === value);

/**
 * Sorts fields for display: those with an order, those with a rule, counters and those with a
 * unit, the rest, and then radio fields. Fields of equal rank keep their places.
 * @param {ThingFields | undefined} thingFields
 * @param {string[]} fields
 * @param {string[]} watched The result of `watchedFields`.
 */
export function sortFields(thingFields, fields, watched = []) {
  /** @param {string} field */
  const rank = (field) => {
    const { order, unit, counter } = settingsOf(thingFields, field);
    if (order !== undefined) return 0;
    if (watched.includes(field)) return 1;
    if (RADIO_FIELD.test(field)) return 4;
    return unit || counter ? 2 : 3;
  };
  /** @param {string} field */
  const order = (field) => settingsOf(thingFields, field).order ?? 0;
  return [...fields].sort((a, b) => rank(a) - rank(b) || order(a) - order(b));
}

/**
 * Like `sortFields`, without the hidden fields.
 * @param {ThingFields | undefined} thingFields
 * @param {string[]} fields
 * @param {string[]} watched
 */
export function visibleFields(thingFields, fields, watched = []) {
  const visible = fields.filter((field) => !settingsOf(thingFields, field).hidden);
  return sortFields(thingFields, visible, watched);
}

/**
 * Each ID's display name. Where several have the same one, the ID follows it in brackets.
 * @param {[id: string, name: string | null | undefined][]} entries
 */
function distinctNames(entries) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const [id, name] of new Map(entries)) {
    counts.set(name || id, (counts.get(name || id) ?? 0) + 1);
  }
  return new Map(
    entries.map(([id, name]) => {
      const isAmbiguous = name && name !== id && counts.get(name) !== 1;
      return [id, isAmbiguous ? `${name} (${id})` : name || id];
    }),
  );
}

/**
 * A name for each thing that tells it from the others, by the thing's ID.
 * @param {{thing: string, name?: string | null}[]} things
 */
export const distinctThingNames = (things) =>
  distinctNames(things.map(({ thing, name }) => [thing, name]));

/**
 * A label for each field that tells it from the others, by the field's name.
 * @param {ThingFields | undefined} thingFields
 * @param {string[]} fields
 */
export const distinctFieldLabels = (thingFields, fields) =>
  distinctNames(fields.map((field) => [field, settingsOf(thingFields, field).name]));
