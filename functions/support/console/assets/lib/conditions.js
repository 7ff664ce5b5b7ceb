// Describes an alert's condition with its field's display name and unit.

import { fieldLabel, settingsOf } from "./fields.js";
import { formatValue } from "./format.js";

/** A longer number may have more digits than a double keeps, so it is shown as it was written. */
const MAX_EXACT_LENGTH = 15;
const NUMERIC_TEST = /^(above|below|equals|outside) (-?[\d.]+(?: to -?[\d.]+)?)$/;

/** @param {string} limit */
const localNumber = (limit) =>
  limit.length > MAX_EXACT_LENGTH
    ? limit
    : Number(limit).toLocaleString(undefined, { maximumFractionDigits: MAX_EXACT_LENGTH });

/**
 * A text such as "Temperature above 8 °C". The limit is never rounded.
 * @param {Pick<Alert, "condition" | "field">} alert
 * @param {ThingFields | undefined} thingFields
 */
export function describeCondition({ condition, field }, thingFields) {
  if (!field || !condition.startsWith(`${field} `)) return condition;
  const label = fieldLabel(thingFields, field);
  const test = condition.slice(field.length + 1);
  const [, comparison, limits] = test.match(NUMERIC_TEST) ?? [];
  if (!limits) return `${label} ${test}`;
  const numbers = limits.split(" to ").map(localNumber).join(" to ");
  return `${label} ${comparison} ${formatValue(numbers, settingsOf(thingFields, field).unit)}`;
}
