// Says what a retention would remove, and asks before it is set.

import { listAll } from "../lib/api.js";
import { formatCount } from "../lib/format.js";
import { openConfirmDialog } from "../lib/forms.js";

/**
 * Each unit's length in seconds, as the server counts it.
 * @type {Record<string, number>}
 */
const SECONDS = { s: 1, m: 60, h: 3600, d: 86400, w: 604800, mo: 2629746, y: 31556952 };
/** @type {StringMap} */
const SHORT_UNITS = { s: "second", m: "minute", h: "hour" };

/**
 * Anything but a duration counts as for ever. The server refuses what does not parse.
 * @param {string | null} retention
 */
function duration(retention) {
  const [, count, unit = ""] = retention?.match(/^([1-9]\d*)(s|m|h|d|w|mo|y)$/) ?? [];
  return { count: Number(count), unit, seconds: count ? Number(count) * SECONDS[unit] : Infinity };
}

/**
 * The readings older than so many seconds, in words. Empty if there are none.
 * @param {string} path Of a domain or a thing.
 * @param {boolean} isThing
 * @param {number} seconds
 */
async function describeLoss(path, isThing, seconds) {
  /** @type {Thing[]} */
  const things = isThing ? [] : await listAll(`${path}/things`);
  const exempt = new Set(things.filter((thing) => thing.retention).map((thing) => thing.thing));
  /** @type {JsonObject[]} */
  const counts = await listAll(`${path}/metrics/aggregate`, {
    fn: "count",
    to: `-${seconds}s`,
    by: isThing ? "" : "thing",
  });
  // Counts are by field, so a thing has at least as many readings as its most frequent field.
  const readings = counts
    .filter((item) => !exempt.has(String(item.thing ?? "")))
    .map((item) =>
      Math.max(0, ...Object.values(item).map((value) => (typeof value === "number" ? value : 0))),
    )
    .filter((count) => count > 0);
  const total = readings.reduce((sum, count) => sum + count, 0);
  return total
    ? `at least ${formatCount(total, "reading")} of ${formatCount(readings.length, "thing")}`
    : "";
}

/**
 * Saves a change to a domain or a thing. It asks first if the retention is under a day or removes readings.
 * @param {string} path
 * @param {Domain | Thing} entity As it is stored.
 * @param {string | null} inherited The retention of a thing's domain.
 * @param {JsonObject} patch
 * @param {(patch: JsonObject) => Promise<unknown>} save
 */
export async function saveWithRetention(path, entity, inherited, patch, save) {
  if (!("retention" in patch)) return save(patch);
  const own = typeof patch.retention === "string" ? patch.retention : null;
  const { count, unit, seconds } = duration(own ?? inherited);
  const warnings = [];
  if (own && seconds < SECONDS.d) {
    const length = formatCount(count, SHORT_UNITS[unit]);
    warnings.push(`${own} keeps readings for only ${length}. Months are written “mo”, as in 6mo.`);
  }
  if (seconds < duration(entity.retention ?? inherited).seconds) {
    const uncounted = () => "all older readings, which could not be counted";
    const loss = await describeLoss(path, "thing" in entity, seconds).catch(uncounted);
    const undo =
      "For 7 days, setting the retention back restores them. Then they are gone for good.";
    if (loss) warnings.push(`Keeping only ${own ?? inherited} removes ${loss}. ${undo}`);
  }
  if (!warnings.length) return save(patch);
  openConfirmDialog("Change the retention?", warnings.join(" "), "Change it", () =>
    save({ ...patch, confirm_retention: true }),
  );
}
