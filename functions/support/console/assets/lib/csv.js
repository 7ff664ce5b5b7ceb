// Reads the CSV that the API writes, and builds CSV files.

import { formatCount } from "./format.js";

/** Excel reads a CSV file as UTF-8 only if the file starts with this mark. */
const BYTE_ORDER_MARK = "\ufeff";
/** The file is built in memory, and every row has a cell for every field of any reading. */
const MAX_CELLS = 100_000_000;

/**
 * Splits CSV into rows of cells. Each cell keeps the server's quoting and formula escaping.
 * @param {string} csv
 */
export function splitRows(csv) {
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
  checkCellCount(rowCount, columns.length);
  return csvFile(
    columns,
    pages.map((page) => alignRows(page, columns)),
  );
}

/**
 * Throws an error if a file would be too large to build.
 * @param {number} rowCount
 * @param {number} columnCount
 */
export function checkCellCount(rowCount, columnCount) {
  if (rowCount * columnCount <= MAX_CELLS) return;
  throw new Error(
    `With ${formatCount(columnCount, "column")} the file would be too large. ` +
      "Choose a shorter range, or use thingstead export --format ndjson.",
  );
}

/**
 * @param {string[]} header Cells that are already escaped.
 * @param {string[]} bodies Whole lines.
 */
export const csvFile = (header, bodies) =>
  new Blob([BYTE_ORDER_MARK, `${header.join(",")}\n`, ...bodies], { type: "text/csv" });

/**
 * Text as a cell. An apostrophe keeps a spreadsheet from running the text as a formula.
 * @param {string} text
 */
export function textCell(text) {
  const safe = /^[\s=+\-@'＝＋－＠]/.test(text) ? `'${text}` : text;
  // Spreadsheets in some locales split cells at semicolons.
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/**
 * Any value as a cell. A number stays a number, also if it is negative.
 * @param {unknown} value
 */
export function valueCell(value) {
  if (value === undefined) return "";
  const json = typeof value === "string" ? value : JSON.stringify(value);
  return Number.isFinite(Number(json)) ? json.trim() : textCell(json);
}

/**
 * The text of a cell that the API wrote.
 * @param {string} cell
 */
export function cellText(cell) {
  const unquoted = cell.startsWith('"') ? cell.slice(1, -1).replaceAll('""', '"') : cell;
  return unquoted.replace(/^'/, "");
}
