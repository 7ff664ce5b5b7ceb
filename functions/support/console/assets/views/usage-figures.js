// What the pages of usage share: the choice of a month, and the figures as tiles and as columns.

import { serverNow, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dateFormat } from "../lib/format.js";
import { select } from "../lib/forms.js";

/** How many months the menu offers, including the current month. */
const MONTHS_OFFERED = 24;
const BYTE_UNITS = ["B", "KB", "MB", "GB", "TB"];

const dollarFormat = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {number} amount */
export const formatDollars = (amount) =>
  amount > 0 && amount < 0.005 ? "< $0.01" : dollarFormat.format(amount);

/**
 * In units of 1,024, as AWS bills storage.
 * @param {number} bytes
 */
function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), BYTE_UNITS.length - 1);
  const size = (bytes / 1024 ** power).toLocaleString(undefined, { maximumFractionDigits: 1 });
  return `${size} ${BYTE_UNITS[power]}`;
}

/** @param {number} count */
const formatWhole = (count) => count.toLocaleString();

/**
 * @param {string} month Such as `2026-11`.
 */
export const formatMonth = (month) =>
  dateFormat("UTC", { month: "long", year: "numeric" }).format(new Date(`${month}-01`));

/** @type {{key: UsageFigure, heading: string, format: (value: number) => string}[]} */
const FIGURES = [
  { key: "things", heading: "Things", format: formatWhole },
  { key: "reporting_things", heading: "Reporting", format: formatWhole },
  { key: "readings", heading: "Readings", format: formatWhole },
  { key: "bytes_stored", heading: "Stored", format: formatBytes },
  { key: "notices", heading: "Notices", format: formatWhole },
  { key: "cost_usd", heading: "Cost", format: formatDollars },
];

/**
 * The sum of one figure, as text. If a domain lacks the figure, so does the sum.
 * @param {Usage[]} usages
 * @param {(typeof FIGURES)[number]} figure
 */
function formatSum(usages, { key, format }) {
  const sum = usages.reduce((total, usage) => total + (usage[key] ?? Number.NaN), 0);
  return Number.isNaN(sum) ? "Unknown" : format(sum);
}

/** @type {Column<Usage>[]} */
export const FIGURE_COLUMNS = FIGURES.map((figure) => [
  figure.heading,
  (usage) => formatSum([usage], figure),
]);

/**
 * A tile for each figure, summed over `usages`.
 * @param {Usage[]} usages
 */
export function figureTiles(usages) {
  const tiles = FIGURES.map((figure) =>
    h("div", "tile", h("small", "", figure.heading), h("b", "", formatSum(usages, figure))),
  );
  return h("div", "tiles usage", tiles);
}

/**
 * Says how much of its month the usage covers.
 * @param {Usage} usage
 */
export function describeCount({ month, complete, counted_until }) {
  if (complete) return `All of ${formatMonth(month)} is counted. Months are in UTC.`;
  const lastDay = dateFormat("UTC", { dateStyle: "long" }).format(Date.parse(counted_until) - 1);
  return `Readings are counted once a day, so far to the end of ${lastDay} in UTC.`;
}

/**
 * The menu that opens the page at `href` for another month.
 * @param {string} href
 * @param {string | null} [selected]
 */
export function monthMenu(href, selected) {
  const now = new Date(serverNow());
  const recent = Array.from({ length: MONTHS_OFFERED }, (_, age) =>
    new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - age)).toISOString().slice(0, 7),
  );
  const months = selected && !recent.includes(selected) ? [...recent, selected] : recent;
  /** @type {[string, string][]} */
  const options = months.map((month) => [month, formatMonth(month)]);
  const menu = select("month", options, selected, { "aria-label": "Month" });
  menu.addEventListener("change", () => location.assign(withQuery(href, { month: menu.value })));
  return h("div", "", menu);
}
