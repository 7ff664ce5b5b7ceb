// What every domain has used in a month, for operators.

import { listAll, withQuery } from "../lib/api.js";
import { mergeCsvPages } from "../lib/csv.js";
import { h } from "../lib/dom.js";
import { fetchCsvPages, saveFile } from "../lib/downloads.js";
import { formatCount } from "../lib/format.js";
import { domainHref } from "../lib/links.js";
import { PATHS } from "../lib/paths.js";
import { table } from "../lib/tables.js";
import { badge, button, card, emptyState, page } from "../lib/ui.js";
import { describeCount, FIGURE_COLUMNS, figureTiles, monthMenu } from "./usage-figures.js";

const TITLE = "All usage";

/** @param {string} month */
async function downloadCsv(month) {
  const pages = [];
  const path = withQuery(PATHS.usage, { month, format: "csv", limit: 1000 });
  for await (const { csv } of fetchCsvPages(path)) pages.push(csv);
  saveFile(mergeCsvPages(pages), `usage-${month}.csv`);
}

/** @param {Usage} usage */
function domainCell({ domain, name, month, deleted_at }) {
  const href = withQuery(`${domainHref(domain)}/usage`, { month });
  const title = deleted_at
    ? [name ?? domain, " ", badge("Deleted", "warning")]
    : h("a", { href }, name ?? domain);
  return [title, name && h("small", "block", domain)];
}

/** @param {ViewContext} context */
export async function view(context) {
  /** @type {Usage[]} */
  const domains = await listAll(PATHS.usage, { month: context.params.get("month") });
  if (!domains.length) {
    const empty = emptyState("usage", "No domains yet", "Each domain's usage will be shown here.");
    return page(TITLE, null, null, h("div", "card", empty));
  }
  domains.sort((a, b) => b.cost_usd - a.cost_usd || a.domain.localeCompare(b.domain));
  const { month, cost_note } = domains[0];
  const byDomain = card(
    formatCount(domains.length, "domain"),
    null,
    table([["Domain", domainCell], ...FIGURE_COLUMNS], domains),
  );
  byDomain.classList.add("usage");
  return page(
    TITLE,
    describeCount(domains.find(({ complete }) => !complete) ?? domains[0]),
    [monthMenu("#/all-usage", month), button("Download CSV", () => downloadCsv(month))],
    figureTiles(domains),
    byDomain,
    h("p", "muted", cost_note),
  );
}
