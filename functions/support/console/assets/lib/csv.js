// Merges the pages of a CSV export into one file.

import { formatCount } from "./format.js";

/** Excel reads a CSV file as UTF-8 only if the file starts with this mark. */
const BYTE_ORDER_MARK = "\ufeff";
/** The file is built in memory, and every row has a cell for every field of any reading. */
const MAX_CELLS = 100_000_000;

/**
 * Splits CSV into rows of cells. Each cell keeps the server's quoting and formula escaping.
 * @param {string} csv
 */
function splitRows(csv) {
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, cell, separator] of csv.matchAll(/((?:"[^"]*")+|[^,\n]*)([,\n])/gy)) {
    rows[rows.length - 1].push(cell);
    if (separator === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}

/** @param {string} csv */
function headerOf(csv) {
  const firstLine = csv.match(/^(?:"[^"]*"|[^"\n])*\n/)?.[0] ?? "";
  return splitRows(firstLine)[0] ?? [];
}

/**
 * The data rows of a page, with their cells in the order of `columns`.
 * @param {string} page
 * @param {string[]} columns
 */
function alignRows(page, columns) {
  const [header = [], ...rows] = splitRows(page);
  const positionByName = new Map(header.map((name, position) => [name, position]));
  const positions = columns.map((name) => positionByName.get(name) ?? -1);
  const lines = rows.map(
    (row) => `${positions.map((position) => row[position] ?? "").join(",")}\n`,
  );
  return lines.join("");
}

/**
 * Each page has only the columns of its own readings. The merged file has the columns of all pages.
 * @param {string[]} pages
 */
export function mergeCsvPages(pages) {
  const columns = [...new Set(pages.flatMap(headerOf))];
  const rowCount = pages.reduce((sum, page) => sum + splitRows(page).length - 1, 0);
  if (rowCount * columns.length > MAX_CELLS) {
    throw new Error(
      `With ${formatCount(columns.length, "column")} the file would be too large. ` +
        "Choose a shorter range, or use thingstead export --format ndjson.",
    );
  }
  const bodies = pages.map((page) => alignRows(page, columns));
  return new Blob([BYTE_ORDER_MARK, `${columns.join(",")}\n`, ...bodies], { type: "text/csv" });
}
