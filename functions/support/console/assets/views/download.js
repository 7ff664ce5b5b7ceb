// A range of any length as one CSV file.

import { send, withQuery } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { openFormDialog } from "../lib/forms.js";
import { rangeFields, rangeFromParams, readRangeFields } from "../lib/time-range.js";
import { toast } from "../lib/ui.js";
import { comparedThings } from "./thing-charts.js";

/** Excel reads a CSV file as UTF-8 only if it starts with this. */
const BYTE_ORDER_MARK = "\ufeff";
/** The file is put together in memory, and every row has a cell for every field that any reading has. */
const MAX_CELLS = 100_000_000;

/**
 * The cells as the server wrote them, with their quotes and with its marks against formulas.
 * @param {string} csv
 */
function rowsOf(csv) {
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, cell, end] of csv.matchAll(/((?:"[^"]*")+|[^,\n]*)([,\n])/gy)) {
    rows[rows.length - 1].push(cell);
    if (end === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}

/**
 * Each page has only the columns of its own readings.
 * @param {string[]} pages
 */
function join(pages) {
  const headers = pages.map(
    (page) => rowsOf(page.match(/^(?:"[^"]*"|[^"\n])*\n/)?.[0] ?? "")[0] ?? [],
  );
  const columns = [...new Set(headers.flat())];
  let cells = 0;
  for (const page of pages) cells += (rowsOf(page).length - 1) * columns.length;
  if (cells > MAX_CELLS) {
    throw new Error(
      `With ${formatCount(columns.length, "column")} the file would be too large. Choose a shorter range, or use thingstead export --format ndjson.`,
    );
  }
  const bodies = pages.map((page, index) => {
    const own = new Map(headers[index].map((name, position) => [name, position]));
    const positions = columns.map((name) => own.get(name) ?? -1);
    return rowsOf(page)
      .slice(1)
      .map((row) => `${positions.map((position) => row[position] ?? "").join(",")}\n`)
      .join("");
  });
  return new Blob([BYTE_ORDER_MARK, `${columns.join(",")}\n`, ...bodies], { type: "text/csv" });
}

/** @param {DomainContext} context @param {Thing} thing */
export function download(context, thing) {
  const zone = context.domain.timezone;
  const params = new URLSearchParams(location.hash.split("?")[1]);
  const span = rangeFromParams(params, zone);
  const things = [thing.thing, ...comparedThings(params, thing)];
  const isComparison = things.length > 1;
  const path = isComparison
    ? withQuery(`${context.api}/metrics`, { things })
    : `${context.api}/things/${thing.thing}/metrics`;
  const progress = h(
    "p",
    { class: "muted", role: "status" },
    `Every field of ${things.join(", ")}, with times in UTC. Empty an end for all there is.`,
  );
  const opened = openFormDialog(
    "Download CSV",
    [rangeFields(span, zone, false), progress],
    "Download",
    async (values) => {
      /** @type {string[]} */
      const pages = [];
      /** @type {string | undefined} */
      let next = withQuery(path, {
        ...readRangeFields(values, zone),
        format: "csv",
        limit: 10000,
      });
      while (next) {
        /** @type {Response} */
        const reply = await send(next);
        pages.push(await reply.text());
        if (!opened.open) return;
        for (const warning of JSON.parse(reply.headers.get("x-warnings") ?? "[]"))
          toast(warning, true);
        setChildren(
          progress,
          `${formatCount(pages.length, "page")} of up to 10,000 readings so far…`,
        );
        next = reply.headers.get("link")?.match(/<(.*)>/)?.[1];
      }
      const href = URL.createObjectURL(join(pages));
      const name = isComparison ? `${thing.thing}-and-${things.length - 1}-more` : thing.thing;
      h("a", { href, download: `${context.domain.domain}-${name}.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    },
  );
}
