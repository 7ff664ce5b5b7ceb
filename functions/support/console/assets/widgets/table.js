// The `table` widget: a row for each thing, label value or bucket, sortable by any column.

import { h } from "../lib/dom.js";
import { formatDateTime, relativeTime } from "../lib/format.js";
import { compareText } from "../lib/things.js";
import { button } from "../lib/ui.js";
import { hasFigures, inDisplayOrder, labelKeys, limitClass, readFigures } from "./figures.js";
import { noFigures, redraw, thingLink } from "./parts.js";
import { readPeriods } from "./periods.js";

const ROWS_PER_PAGE = 200;

/**
 * @typedef {import("./figures.js").Row} Row
 * @typedef {object} TableColumn
 * @property {string} key
 * @property {string} heading
 * @property {(row: Row) => HTMLElement} cell
 * @property {(row: Row) => string | number | undefined} sortValue
 * @property {boolean} [isFigure]
 * @property {string} [total]
 */

/**
 * The columns that name a row: its period, and its thing or label values.
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @param {WidgetReply} reply
 * @param {Row[]} rows
 * @returns {TableColumn[]}
 */
function nameColumns(widget, host, reply, rows) {
  const headings = rows[0].thing ? ["Thing"] : labelKeys(reply);
  /** @type {TableColumn[]} */
  const groups = headings.map((heading, index) => ({
    key: `name ${index}`,
    heading: heading.replace(/^./, (letter) => letter.toUpperCase()),
    cell: ({ thing, names, time }) =>
      h("th", { scope: "row" }, thingLink(host, thing, names[index], `${thing} ${time}`)),
    sortValue: ({ names }) => names[index],
  }));
  if (!reply.every || Number.isNaN(rows[0].time)) return groups;
  const periods = readPeriods(
    widget,
    reply,
    rows.map(({ time }) => time),
  ).headings();
  /** @type {TableColumn} */
  const period = {
    key: "period",
    heading: "Period",
    cell: ({ time }) => h("th", { scope: "row" }, periods.get(time)),
    sortValue: ({ time }) => time,
  };
  return [period, ...groups];
}

/**
 * @param {import("./figures.js").FigureColumn} column
 * @param {number} index
 * @param {WidgetReply} reply
 * @returns {TableColumn}
 */
function figureColumn(column, index, { totals = {}, timezone }) {
  const { key } = column.source;
  return {
    key: `figure ${key}`,
    heading: column.name,
    isFigure: true,
    total: Object.hasOwn(totals, key) ? column.figure(totals[key])?.text : undefined,
    cell({ figures }) {
      const figure = figures[index];
      if (!figure) return h("td", "figure muted", "–");
      const { text, limit, timestamp, isOld } = figure;
      const limitText = limit && column.describeLimit(limit);
      return h(
        "td",
        {
          class: isOld ? "figure muted" : "figure",
          title: timestamp && formatDateTime(timestamp, timezone),
        },
        limit ? h("span", { class: `badge ${limitClass(limit)}`, title: limitText }, text) : text,
        limit && h("span", "visually-hidden", ` (${limitText})`),
        isOld && h("small", "block", relativeTime(timestamp ?? null, timezone)),
      );
    },
    sortValue: ({ figures: { [index]: figure } }) =>
      Number.isNaN(figure?.number) ? figure?.text : figure?.number,
  };
}

/**
 * Rows without a value come last in both directions.
 * @param {Row[]} rows
 * @param {TableColumn} column
 * @param {number} direction 1 or -1.
 */
function sortRows(rows, { sortValue }, direction) {
  return [...rows].sort((first, second) => {
    const a = sortValue(first);
    const b = sortValue(second);
    if (a === undefined || b === undefined)
      return Number(a === undefined) - Number(b === undefined);
    const areNumbers = typeof a === "number" && typeof b === "number";
    return direction * (areNumbers ? a - b : compareText(String(a), String(b)));
  });
}

/** @param {TableColumn[]} columns */
function totalsRow(columns) {
  const cells = columns.map(({ isFigure, total }, index) =>
    isFigure ? h("td", "figure", total) : h("th", { scope: "row" }, index === 0 && "Total"),
  );
  const hasTotals = !columns[0].isFigure && columns.some(({ total }) => total);
  return hasTotals && h("tfoot", "", h("tr", "", cells));
}

/**
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @returns {WidgetView<JsonObject>}
 */
export function create(widget, host) {
  const element = h("div", "drawing-scroll drawing-table");
  /** @type {TableColumn[]} */
  let columns = [];
  /** @type {Row[]} */
  let rows = [];
  let order = { key: "", direction: 1 };
  let shownCount = ROWS_PER_PAGE;

  /** @param {TableColumn} column */
  function headingCell({ key, heading, isFigure }) {
    const onclick = () => {
      const firstDirection = isFigure ? -1 : 1;
      order = { key, direction: order.key === key ? -order.direction : firstDirection };
      draw();
    };
    const sort = order.key === key && (order.direction > 0 ? "ascending" : "descending");
    const sortButton = h("button", { type: "button", "data-key": key, onclick }, heading);
    return h("th", { scope: "col", class: isFigure && "figure", "aria-sort": sort }, sortButton);
  }

  function showMore() {
    shownCount += ROWS_PER_PAGE;
    draw();
  }

  function draw() {
    const sortColumn = columns.find(({ key }) => key === order.key);
    const sorted = sortColumn ? sortRows(rows, sortColumn, order.direction) : rows;
    const body = sorted.slice(0, shownCount).map((row) =>
      h(
        "tr",
        "",
        columns.map(({ cell }) => cell(row)),
      ),
    );
    const head = h("thead", "", h("tr", "", columns.map(headingCell)));
    const moreCount = rows.length - body.length;
    redraw(
      element,
      h("table", "", head, h("tbody", "", body), totalsRow(columns)),
      moreCount > 0 &&
        h(
          "div",
          "drawing-cut",
          button(`Show more (${moreCount.toLocaleString()} left)`, showMore, "small"),
        ),
    );
  }

  /** @param {WidgetReply<JsonObject>} reply */
  function update(reply) {
    const figures = readFigures(widget, reply);
    if (!hasFigures(figures.rows)) return redraw(element, noFigures(widget, reply));
    rows = inDisplayOrder(widget, figures.rows);
    if (reply.every) rows.sort((a, b) => a.time - b.time);
    columns = [
      ...nameColumns(widget, host, reply, rows),
      ...figures.columns.map((column, index) => figureColumn(column, index, reply)),
    ];
    draw();
  }

  return { element, update };
}
