// Snoozing a thing: the button and its dialog, and the banner that shows a running snooze.

import { ApiError, listAll, sendJson } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { formatDateTime } from "../lib/format.js";
import { field, select, textarea } from "../lib/forms.js";
import { canRespond } from "../lib/roles.js";
import { button, notice } from "../lib/ui.js";

/** @type {[string, string][]} */
const DURATION_OPTIONS = [
  ["+30m", "30 minutes"],
  ["+1h", "1 hour"],
  ["+2h", "2 hours"],
  ["+4h", "4 hours"],
  ["+12h", "12 hours"],
  ["+1d", "1 day"],
  ["+3d", "3 days"],
  ["+7d", "7 days"],
  ["+30d", "30 days"],
];

/**
 * The domain's running snoozes, or null if the alerts function is not deployed.
 * @param {DomainContext} context
 * @returns {Promise<Snooze[] | null>}
 */
export async function loadSnoozes(context) {
  try {
    return await listAll(context.paths.snoozes);
  } catch (error) {
    if (error instanceof ApiError && error.code === "no_route") return null;
    throw error;
  }
}

/**
 * @param {DomainContext} context
 * @param {string} thing
 */
function openSnoozeDialog(context, thing) {
  const hint =
    "Readings and alerts are kept, but nobody is notified. An alert that is still firing at the " +
    "end notifies then.";
  const fields = [
    field("Snooze for", select("until", DURATION_OPTIONS, "+1h"), hint),
    field("Note", textarea("note", "", 2)),
  ];
  openFormDialog(`Snooze ${thing}`, fields, "Snooze", async ({ until, note }) => {
    await sendJson("PUT", context.paths.thing(thing).snooze, { until, note });
    await context.refresh();
  });
}

/**
 * @param {DomainContext} context
 * @param {string} thing
 */
export const snoozeButton = (context, thing, className = "") =>
  canRespond(context) && button("Snooze", () => openSnoozeDialog(context, thing), className);

/**
 * @param {DomainContext} context
 * @param {Snooze} snooze
 */
export function snoozeBanner(context, snooze) {
  const end = async () => {
    await sendJson("DELETE", context.paths.thing(snooze.thing).snooze);
    await context.refresh();
  };
  const until = formatDateTime(snooze.until, context.domain.timezone);
  const content = [
    h("b", "", `${snooze.thing} is snoozed until ${until}`),
    h("span", "", `by ${snooze.snoozed_by}`, snooze.note && `: ${snooze.note}`),
    canRespond(context) && button("End the snooze", end, "small"),
  ];
  return notice(content, "warning");
}
