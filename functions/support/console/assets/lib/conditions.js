// Describes an alert's condition with its field's display name and unit.

import { fieldLabel, settingsOf } from "./fields.js";
import { formatValue } from "./format.js";

/** A longer number may have more digits than a double keeps, so it is shown as it was written. */
const MAX_EXACT_LENGTH = 15;

/**
 * A text such as "Temperature above 8 °C". The limit is never rounded.
 * @param {Pick<Alert, "condition" | "field">} alert
 * @param {ThingFields | undefined} thingFields
 */
export function describeCondition({ condition, field }, thingFields) {
  if (!field || !condition.startsWith(`${field} `)) return condition;
  const label = fieldLabel(thingFields, field);
  const test = condition.slice(field.length + 1);
  const [, comparison, limit] = test.match(/^(above|below|equals) (-?[\d.]+)$/) ?? [];
  if (!limit) return `${label} ${test}`;
  const number =
    limit.length > MAX_EXACT_LENGTH
      ? limit
      : Number(limit).toLocaleString(undefined, { maximumFractionDigits: MAX_EXACT_LENGTH });
  return `${label} ${comparison} ${formatValue(number, settingsOf(thingFields, field).unit)}`;
}
