// What a domain has used in a month and in the year before, and what that costs.

import { getJson, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { table } from "../lib/tables.js";
import { badge, card, page } from "../lib/ui.js";
import {
  describeCount,
  FIGURE_COLUMNS,
  figureTiles,
  formatDollars,
  formatMonth,
  monthMenu,
} from "./usage-figures.js";

const EARLIER_MONTHS = 12;

const MEANINGS = [
  ["Things", "existed at any time in the month."],
  ["Reporting", "things have at least one reading in the month."],
  ["Readings", "count in the month of their own time, even if they were deleted since."],
  ["Stored", "is the estimated size of all retained readings, at the month's end or so far."],
  ["Notices", "are the notifications that a receiver accepted."],
];

/** @param {Usage} usage */
function explanation(usage) {
  const readings = formatDollars(usage.readings_cost_usd);
  const storage = formatDollars(usage.storage_cost_usd);
  const cost = [
    "Cost",
    `is ${readings} for readings and ${storage} for storage. ${usage.cost_note}`,
  ];
  const lines = [...MEANINGS, cost].map(([term, text]) => h("p", "", h("b", "", term), ` ${text}`));
  return card("What the figures mean", null, h("div", "card-body", lines));
}

/** @param {DomainContext} context */
export async function view(context) {
  const href = `${context.href}/usage`;
  const query = { month: context.params.get("month"), earlier: EARLIER_MONTHS };
  /** @type {Usage & {earlier: Usage[]}} */
  const usage = await getJson(context.paths.usage, query);
  // The months before the domain was first used are left out.
  const months = [usage, ...usage.earlier];
  const oldest = months
    .map((usage) => usage.things !== 0 || usage.bytes_stored > 0)
    .lastIndexOf(true);
  /** @param {Usage} usage */
  const monthCell = ({ month, complete }) => [
    h("a", { href: withQuery(href, { month }) }, formatMonth(month)),
    !complete && [" ", badge("So far")],
  ];
  const rows = months.slice(0, Math.max(oldest, 0) + 1);
  const byMonth = card("By month", null, table([["Month", monthCell], ...FIGURE_COLUMNS], rows));
  byMonth.classList.add("usage");
  return page(
    "Usage",
    describeCount(usage),
    monthMenu(href, usage.month),
    figureTiles([usage]),
    byMonth,
    explanation(usage),
  );
}
