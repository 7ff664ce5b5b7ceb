// The `status` widget: a grid of things, with the most urgent first.

import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { compareText } from "../lib/things.js";
import { groupName, limitClass, readFigures } from "./figures.js";
import { cutNote, noThings, redraw } from "./parts.js";
import { conditionText, STATUSES, statusCounts, urgencyRank } from "./thing-status.js";

const MAX_CELLS = 1000;
/** Up to this many things with an alert get cells that are wide enough for its condition. */
const MAX_WIDE_CELLS = 8;

/** @typedef {{item: StatusItem, row: import("./figures.js").Row}} Cell */

/**
 * What a cell says about its status. A thing that is fine needs no words if it has values.
 * @param {Cell} cell
 * @param {WidgetReply} reply
 * @returns {Child}
 */
function statusDetail({ item, row }, reply) {
  if (item.alerts?.length)
    return item.alerts.map((alert) => conditionText(alert, reply)).join(", ");
  if (item.status === "stale") return relativeTime(item.last_seen, reply.timezone);
  return (item.status !== "ok" || !row.figures.some(Boolean)) && STATUSES[item.status].text;
}

/**
 * @param {Cell} cell
 * @param {WidgetReply} reply
 * @param {WidgetHost} host
 */
function cellElement(cell, reply, host) {
  const { item, row } = cell;
  const { text, className, symbol } = STATUSES[item.status];
  const values = row.figures.map(
    (figure) =>
      figure &&
      h("b", figure.isOld ? "muted" : `drawing-limited ${limitClass(figure.limit)}`, figure.text),
  );
  const detail = statusDetail(cell, reply);
  const secondLine = h("small", "", values, detail && h("span", "", detail));
  const href = host.thingHref(item.thing);
  const parts = [...secondLine.children].map((part) => part.textContent);
  const title = [...new Set([groupName(row), text, ...parts])].join("\n");
  return h(
    href ? "a" : "div",
    { class: `drawing-cell ${className}`, href, title, "data-key": item.thing },
    icon(symbol),
    h("b", "", groupName(row)),
    detail !== text && h("span", "visually-hidden", text),
    secondLine,
  );
}

/**
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @returns {WidgetView<StatusItem>}
 */
export function create(widget, host) {
  const element = h("div", { class: "drawing-scroll drawing-status" });
  /** @param {WidgetReply<StatusItem>} reply */
  function update(reply) {
    if (!reply.items.length) return redraw(element, noThings());
    const { rows } = readFigures(widget, reply);
    const cells = reply.items.map((item, index) => ({ item, row: rows[index] }));
    cells.sort(
      (a, b) =>
        urgencyRank(a.item.status) - urgencyRank(b.item.status) ||
        compareText(groupName(a.row), groupName(b.row)),
    );
    const alertCount = reply.items.filter(({ status }) => status === "alert").length;
    const shown = cells.slice(0, MAX_CELLS).map((cell) => cellElement(cell, reply, host));
    redraw(
      element,
      h("div", "badges", statusCounts(reply.items)),
      h("div", `drawing-cells ${alertCount <= MAX_WIDE_CELLS ? "few-alerts" : ""}`, shown),
      cutNote(shown.length, cells.length),
    );
  }
  return { element, update };
}
