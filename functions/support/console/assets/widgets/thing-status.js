// How widgets show a thing's status. Each status has a symbol and a word as well as a colour.

import { describeCondition } from "../lib/conditions.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

/**
 * The statuses, from the most urgent to the least.
 * @type {Record<ThingStatus, {text: string, className: string, symbol: import("../lib/icons.js").IconName}>}
 */
export const STATUSES = {
  alert: { text: "Alert", className: "error", symbol: "danger" },
  stale: { text: "Stale", className: "warning", symbol: "clock" },
  never: { text: "Never seen", className: "", symbol: "unknown" },
  disabled: { text: "Disabled", className: "", symbol: "disabled" },
  ok: { text: "No alert", className: "success", symbol: "check" },
};
const ORDER = /** @type {ThingStatus[]} */ (Object.keys(STATUSES));

/**
 * A number that sorts the most urgent status first, and an unknown one last.
 * @param {ThingStatus} [status]
 */
export const urgencyRank = (status) => (status ? ORDER.indexOf(status) : ORDER.length);

/**
 * @param {ThingStatus} status
 * @param {string} [text]
 */
export function statusBadge(status, text = STATUSES[status].text) {
  const { className, symbol } = STATUSES[status];
  return h("span", `badge drawing-badge ${className}`, icon(symbol), text);
}

/**
 * A badge for each status that some items have, with their number. It also serves as a legend.
 * @param {{status?: ThingStatus}[]} items
 */
export function statusCounts(items) {
  return ORDER.map((status) => {
    const count = items.filter((item) => item.status === status).length;
    return count > 0 && statusBadge(status, `${STATUSES[status].text}: ${count.toLocaleString()}`);
  });
}

/**
 * An alert's condition, with its field's display name and unit if the reply has them.
 * @param {{condition: string, field?: string | null}} alert
 * @param {WidgetReply} reply
 */
export function conditionText({ condition, field }, { columns = [] }) {
  const column = columns.find(({ key }) =>
    field ? key === field : condition.startsWith(`${key} `),
  );
  const settings = { name: column?.name ?? undefined, unit: column?.unit ?? undefined };
  const fields = column ? { [column.key]: settings } : {};
  const alert = { condition, field: field ?? column?.key ?? null };
  return describeCondition(alert, { thing: "", name: null, fields });
}
