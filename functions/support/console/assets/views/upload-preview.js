// Shows the result of an upload's dry run, and compares its first rows with the stored readings.

import { getJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatCount, formatDateTime, formatValue } from "../lib/format.js";
import { table } from "../lib/tables.js";
import { notice } from "../lib/ui.js";

const MAX_ROWS_COMPARED = 20;
const MAX_ERRORS_SHOWN = 5;
const MAX_WARNINGS_SHOWN = 8;

/**
 * The thing's reading at exactly this time, or an empty object.
 * @param {DomainContext} context
 * @param {string} thing
 * @param {string} timestamp
 */
async function storedReading(context, thing, timestamp) {
  const to = new Date(Date.parse(timestamp) + 1).toISOString();
  /** @type {Promise<Page<JsonObject>>} */
  const reply = getJson(context.paths.metrics, { things: thing, from: timestamp, to });
  const page = await reply.catch((error) => {
    // The thing's name is invalid, which the preview already reports.
    if ([400, 422].includes(error.status)) return null;
    throw error;
  });
  return page?.items.find((item) => item.timestamp === timestamp) ?? {};
}

/**
 * Throws if a previewed row would overwrite a different stored value. That usually means that the
 * file belongs to another thing or is in another time zone.
 * @param {DomainContext} context
 * @param {string | undefined} thing
 * @param {WriteResult[]} parts
 */
export async function checkAgainstStored(context, thing, parts) {
  const rows = parts.flatMap((part) => part.preview?.first ?? []).slice(0, MAX_ROWS_COMPARED);
  for (const row of rows) {
    const rowThing = thing ?? row.thing;
    if (!rowThing || !row.timestamp) continue;
    const stored = await storedReading(context, rowThing, row.timestamp);
    for (const [name, value] of Object.entries(row.fields)) {
      if (!Object.hasOwn(stored, name)) continue;
      if (JSON.stringify(stored[name]) === JSON.stringify(value)) continue;
      const time = formatDateTime(row.timestamp, context.domain.timezone);
      throw new Error(
        `The file has ${formatValue(value)} for “${name}” at ${time}, ` +
          `but ${formatValue(stored[name])} is stored. ` +
          "Check the thing and the time zone, or choose “Keep the last value” to overwrite.",
      );
    }
  }
}

/** @param {WriteResult[]} parts */
export const countReadings = (parts) =>
  parts.reduce((sum, part) => sum + (part.preview?.readings ?? 0), 0);

/**
 * @param {UploadPreview[]} previews
 * @param {string} zone
 */
function describeTimeRange(previews, zone) {
  const times = previews.flatMap(({ earliest, latest }) =>
    earliest && latest ? [Date.parse(earliest), Date.parse(latest)] : [],
  );
  if (!times.length) return "";
  const from = formatDateTime(Math.min(...times), zone);
  const to = formatDateTime(Math.max(...times), zone);
  return `, from ${from} to ${to}`;
}

/**
 * Quotes strings, so that the user can see when a number was parsed as text.
 * @param {unknown} value
 */
const previewValue = (value) => (typeof value === "string" ? `“${value}”` : formatValue(value));

/**
 * @param {PreviewRow[]} rows
 * @param {string} zone
 */
function firstRowsTable(rows, zone) {
  /** @type {Column<PreviewRow>[]} */
  const columns = [
    [`Time (${zone})`, (row) => row.timestamp && formatDateTime(row.timestamp, zone)],
  ];
  if (rows.some((row) => row.thing)) columns.push(["Thing", (row) => row.thing]);
  for (const name of new Set(rows.flatMap((row) => Object.keys(row.fields)))) {
    columns.push([name, ({ fields }) => Object.hasOwn(fields, name) && previewValue(fields[name])]);
  }
  return h("div", "card keep-columns", table(columns, rows));
}

/** @param {WriteResult[]} parts */
function rejectedRowsNotice(parts) {
  const rejected = parts.reduce((sum, part) => sum + (part.rejected ?? 0), 0);
  if (!rejected) return null;
  const errors = parts.flatMap((part) => part.errors ?? []).slice(0, MAX_ERRORS_SHOWN);
  const lines = errors.map(({ line, field, detail }) =>
    h("div", "block", `Line ${line}: ${field ? `${field}: ` : ""}${detail}`),
  );
  return notice([h("b", "", `${formatCount(rejected, "row")} will be left out.`), lines], "error");
}

/**
 * @param {WriteResult[]} parts
 * @param {string} zone
 */
export function uploadPreview(parts, zone) {
  const previews = parts.flatMap((part) => part.preview ?? []);
  const { first, format, time } = previews[0];
  const facts = {
    Format: format,
    Time: time,
    Readings: countReadings(parts).toLocaleString() + describeTimeRange(previews, zone),
  };
  const terms = Object.entries(facts).map(([name, text]) => [h("dt", "", name), h("dd", "", text)]);
  const warnings = [...new Set(parts.flatMap((part) => part.warnings ?? []))];
  return [
    h("dl", "", terms),
    first.length > 0 && firstRowsTable(first, zone),
    warnings.slice(0, MAX_WARNINGS_SHOWN).map((text) => notice(text, "warning")),
    rejectedRowsNotice(parts),
  ];
}
