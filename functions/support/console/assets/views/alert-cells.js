// The cells that show an alert with its thing's display name, its unit and its present value.

import { describeCondition } from "../lib/conditions.js";
import { h, setChildren } from "../lib/dom.js";
import { formatFieldValue, isStale, settingsOf } from "../lib/fields.js";
import { relativeTime } from "../lib/format.js";
import { thingHref } from "../lib/links.js";
import { domainPaths } from "../lib/paths.js";
import { loadFieldsOf, loadLatestOf } from "../lib/things.js";

/** @param {{domain: string, thing: string}} alert */
const thingKey = ({ domain, thing }) => `${domain}/${thing}`;

/**
 * Fetches an item for each alert's thing into `target`. A failure is ignored, because the alerts
 * must be shown even without these details.
 * @template T
 * @param {Map<string, T>} target
 * @param {(paths: DomainPaths, names: string[]) => Promise<Map<string, T>>} load
 * @param {Alert[]} alerts
 */
async function loadInto(target, load, alerts) {
  const domains = [...new Set(alerts.map((alert) => alert.domain))];
  const loads = domains.map(async (domain) => {
    const names = alerts.filter((alert) => alert.domain === domain).map((alert) => alert.thing);
    const items = await load(domainPaths(domain), names);
    for (const [thing, item] of items) target.set(thingKey({ domain, thing }), item);
  });
  await Promise.allSettled(loads);
}

export class AlertCells {
  /** @type {Map<string, ThingFields>} */
  settings = new Map();
  /** @type {Map<string, LatestValues>} */
  latest = new Map();
  /** @type {(() => void)[]} */
  presentValueRenderers = [];

  /** @param {Alert[]} alerts */
  loadSettings(alerts) {
    const missing = alerts.filter((alert) => !this.settings.has(thingKey(alert)));
    return loadInto(this.settings, loadFieldsOf, missing);
  }

  /**
   * Fetches the present values, and updates the cells that show them.
   * @param {Alert[]} alerts
   */
  async loadLatest(alerts) {
    await loadInto(this.latest, loadLatestOf, alerts);
    for (const render of this.presentValueRenderers) render();
  }

  /**
   * The columns that every table of alerts has.
   * @returns {Column<Alert>[]}
   */
  columns() {
    /** @param {Alert} alert */
    const fieldsOf = (alert) => this.settings.get(thingKey(alert));
    /** @param {Alert} alert */
    const thingCell = (alert) => {
      const name = fieldsOf(alert)?.name;
      const href = thingHref(alert.domain, alert.thing);
      const link = h("a", { class: "row-link", href }, name ?? alert.thing);
      return [link, name && h("small", "block", alert.thing)];
    };
    /** @param {Alert} alert */
    const conditionCell = (alert) => [
      describeCondition(alert, fieldsOf(alert)),
      h("small", "block", `Rule ${alert.rule}`),
    ];
    /** @param {Alert} alert */
    const valueCell = (alert) =>
      alert.value !== null && formatFieldValue(fieldsOf(alert), alert.field ?? "", alert.value);
    return [
      ["Thing", thingCell],
      ["Condition", conditionCell],
      ["Value then", valueCell],
    ];
  }

  /**
   * The field's latest value and its age. For a rule without a field, when the thing was last seen.
   * @param {Alert} alert
   * @param {string} zone
   */
  presentValue(alert, zone) {
    const { field } = alert;
    const content = () => {
      const latest = this.latest.get(thingKey(alert));
      if (!latest) return null;
      if (!field) return ["Last seen: ", relativeTime(latest.last_seen, zone)];
      if (!Object.hasOwn(latest.fields, field)) return h("span", "muted", "No value");
      const thingFields = this.settings.get(thingKey(alert));
      const { value, timestamp } = latest.fields[field];
      const className = isStale(timestamp, settingsOf(thingFields, field)) ? "muted" : "";
      return [
        h("b", className, formatFieldValue(thingFields, field, value)),
        h("small", "block", relativeTime(timestamp, zone)),
      ];
    };
    const cell = h("div", "", content());
    this.presentValueRenderers.push(() => setChildren(cell, content()));
    return cell;
  }
}
