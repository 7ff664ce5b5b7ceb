// A range of any length as one CSV file.

import { send, withQuery } from "./api.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { ask } from "./forms.js";
import { readSpan, spanFields, spanOf } from "./span.js";
import { toast } from "./ui.js";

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
  const headers = pages.map((page) => rowsOf(page.match(/^(?:"[^"]*"|[^"\n])*\n/)?.[0] ?? "")[0] ?? []);
  const columns = [...new Set(headers.flat())];
  const bodies = pages.map((page, index) => {
    const positions = columns.map((name) => headers[index].indexOf(name));
    return rowsOf(page)
      .slice(1)
      .map((row) => `${positions.map((position) => row[position] ?? "").join(",")}\n`)
      .join("");
  });
  return new Blob([`${columns.join(",")}\n`, ...bodies], { type: "text/csv" });
}

/** @param {Site} site @param {Thing} thing */
export function download(site, thing) {
  const [zone, progress] = [
    site.domain.timezone,
    h("p", { class: "muted", role: "status" }, "Every field, with times in UTC. Empty an end for all there is."),
  ];
  const span = spanOf(new URLSearchParams(location.hash.split("?")[1]), zone);
  const opened = ask("Download CSV", [spanFields(span, zone, false), progress], "Download", async (values) => {
    /** @type {string[]} */
    const pages = [];
    /** @type {string | undefined} */
    let next = withQuery(`${site.api}/things/${thing.thing}/metrics`, {
      ...readSpan(values, zone),
      format: "csv",
      limit: 10000,
    });
    while (next) {
      /** @type {Response} */
      const reply = await send(next);
      pages.push(await reply.text());
      if (!opened.open) return;
      for (const warning of JSON.parse(reply.headers.get("x-warnings") ?? "[]")) toast(warning, true);
      fill(progress, `${counted(pages.length, "page")} of up to 10,000 readings so far…`);
      next = reply.headers.get("link")?.match(/<(.*)>/)?.[1];
    }
    const href = URL.createObjectURL(join(pages));
    h("a", { href, download: `${site.domain.domain}-${thing.thing}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
}
