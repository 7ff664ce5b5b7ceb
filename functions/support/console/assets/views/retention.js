// Asks for confirmation before a change of retention removes readings.

import { listAll } from "../lib/api.js";
import { openConfirmDialog } from "../lib/dialogs.js";
import { parseDuration, UNIT_SECONDS } from "../lib/durations.js";
import { formatCount } from "../lib/format.js";

/** @type {StringMap} */
const SHORT_UNIT_NAMES = { s: "second", m: "minute", h: "hour" };

/**
 * A lower bound on the readings in a row of counts: the count of the most frequent field.
 * @param {JsonObject} row
 */
function minimumReadings(row) {
  const counts = Object.values(row).map((value) => (typeof value === "number" ? value : 0));
  return Math.max(0, ...counts);
}

/**
 * Counts the readings older than `seconds`, with one row for each affected thing.
 * @param {DomainContext} context
 * @param {Domain | Thing} entity
 * @param {number} seconds
 * @returns {Promise<JsonObject[]>}
 */
async function countOldReadings({ paths }, entity, seconds) {
  const params = { fn: "count", to: `-${seconds}s` };
  if ("thing" in entity) return listAll(paths.thing(entity.thing).aggregate, params);
  /** @type {Thing[]} */
  const things = await listAll(paths.things);
  const withOwnRetention = new Set(
    things.filter((thing) => thing.retention).map(({ thing }) => thing),
  );
  /** @type {JsonObject[]} */
  const rows = await listAll(paths.aggregate, { ...params, by: "thing" });
  return rows.filter((row) => !withOwnRetention.has(String(row.thing)));
}

/**
 * Describes the counted readings in words, or returns "" if there are none.
 * @param {JsonObject[]} rows
 */
function describeCounts(rows) {
  const counts = rows.map(minimumReadings).filter((count) => count > 0);
  const total = counts.reduce((sum, count) => sum + count, 0);
  if (!total) return "";
  return `at least ${formatCount(total, "reading")} of ${formatCount(counts.length, "thing")}`;
}

/**
 * The reasons to ask before setting a retention: it is under a day, or it removes readings.
 * @param {DomainContext} context
 * @param {Domain | Thing} entity
 * @param {string | null} retention
 */
async function retentionWarnings(context, entity, retention) {
  const inherited = "thing" in entity ? context.domain.retention : null;
  const effective = retention ?? inherited;
  const { count, unit, seconds } = parseDuration(effective);
  const warnings = [];
  if (retention && seconds < UNIT_SECONDS.d) {
    const length = formatCount(count, SHORT_UNIT_NAMES[unit]);
    warnings.push(
      `${retention} keeps readings for only ${length}. Months are written “mo”, as in 6mo.`,
    );
  }
  if (seconds < parseDuration(entity.retention ?? inherited).seconds) {
    const loss = await countOldReadings(context, entity, seconds)
      .then(describeCounts)
      .catch(() => "all older readings, which could not be counted");
    const undo =
      "Changing the retention back within 7 days restores them. After that they are lost.";
    if (loss) warnings.push(`Keeping only ${effective} removes ${loss}. ${undo}`);
  }
  return warnings;
}

/**
 * Saves a patch to a domain or a thing, and asks first if its retention calls for a warning.
 * @param {DomainContext} context
 * @param {Domain | Thing} entity The domain or thing before the change.
 * @param {JsonObject} patch
 * @param {(patch: JsonObject) => Promise<unknown>} save
 */
export async function saveWithRetentionCheck(context, entity, patch, save) {
  if (!("retention" in patch)) return save(patch);
  const retention = typeof patch.retention === "string" ? patch.retention : null;
  const warnings = await retentionWarnings(context, entity, retention);
  if (!warnings.length) return save(patch);
  const question = {
    title: "Change the retention?",
    consequence: warnings.join(" "),
    submitLabel: "Change it",
  };
  openConfirmDialog(question, () => save({ ...patch, confirm_retention: true }));
}
