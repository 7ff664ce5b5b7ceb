// The status and the latest values of a thing in the list of things.

import { describeCondition } from "../lib/conditions.js";
import { h } from "../lib/dom.js";
import {
  distinctFieldLabels,
  formatFieldValue,
  isStale,
  settingsOf,
  visibleFields,
} from "../lib/fields.js";
import { relativeTime } from "../lib/format.js";
import { badge } from "../lib/ui.js";

/**
 * What is fetched only for the things on the current page.
 * @typedef {{latest?: LatestValues, thingFields?: ThingFields}} ThingDetails
 */

const MAX_VALUES_SHOWN = 3;

/**
 * Whether none of a thing's values is recent enough to stand for the present.
 * @param {LatestValues} latest
 * @param {ThingFields | undefined} thingFields
 */
const isThingStale = (latest, thingFields) =>
  Object.entries(latest.fields).every(([field, { timestamp }]) =>
    isStale(timestamp, settingsOf(thingFields, field)),
  );

/**
 * A thing is shown as fine only once it is known to report.
 * @param {Thing} thing
 * @param {Alert[]} alerts
 * @param {ThingDetails} details
 */
export function statusBadges(thing, alerts, { latest, thingFields }) {
  if (thing.disabled) return badge("Disabled", "warning");
  const firing = alerts.map((alert) => badge(describeCondition(alert, thingFields), "error"));
  if (!latest) return firing;
  if (!latest.last_seen) return [firing, badge("Never seen")];
  if (isThingStale(latest, thingFields)) return [firing, badge("Stale", "warning")];
  return firing.length ? firing : badge("No alert", "success");
}

/**
 * @param {ThingDetails} details
 * @param {string[]} watched The fields that the thing's rules watch.
 * @param {string} zone
 */
export function latestValuesCell({ latest, thingFields }, watched, zone) {
  if (!latest) return h("span", "pending");
  const reported = Object.keys(latest.fields);
  const fields = visibleFields(thingFields, reported, watched);
  if (!fields.length) return h("span", "muted", reported.length ? "All hidden" : "No readings");
  const labels = distinctFieldLabels(thingFields, fields);
  const shown = fields.slice(0, MAX_VALUES_SHOWN).map((field) => {
    const { value, timestamp } = latest.fields[field];
    const isOld = isStale(timestamp, settingsOf(thingFields, field));
    const text = formatFieldValue(thingFields, field, value);
    return h(
      "span",
      isOld ? "value old" : "value",
      h("small", { title: labels.get(field) }, labels.get(field)),
      h("b", { class: typeof value === "number" && "whole", title: text }, text),
      // The age of a stale thing is under "Last seen".
      isOld && !isThingStale(latest, thingFields) && h("small", "", relativeTime(timestamp, zone)),
    );
  });
  const moreCount = fields.length - shown.length;
  return h("div", "values", shown, moreCount > 0 && h("small", "", `+${moreCount}`));
}
