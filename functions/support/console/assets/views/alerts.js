// A domain's firing alerts and its alert history.

import { getJson, listFiringAlerts, sendJson } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { formatDateTime, relativeTime } from "../lib/format.js";
import { field, textarea } from "../lib/forms.js";
import { domainHref } from "../lib/links.js";
import { PATHS } from "../lib/paths.js";
import { canRespond } from "../lib/roles.js";
import { pagedTable, table } from "../lib/tables.js";
import { badge, button, card, emptyState, page, poll } from "../lib/ui.js";
import { AlertCells } from "./alert-cells.js";
import { loadSnoozes, snoozeBanner, snoozeButton } from "./snooze.js";

const MAX_FIRING_SHOWN = 200;
const MAX_LINKED_SEARCHED = 200;
const POLL_SECONDS = 10;
const PRESENT_VALUE_POLL_SECONDS = 30;

/**
 * @param {DomainContext} context
 * @param {Alert} alert
 * @param {string} [note]
 */
async function acknowledge(context, alert, note) {
  await sendJson("POST", context.paths.acknowledgeAlert(alert.id), { note });
  await context.refresh();
}

/**
 * @param {DomainContext} context
 * @param {Alert} alert
 */
function openNoteDialog(context, alert) {
  const hint = "Saving a note also acknowledges the alert. The note cannot be changed later.";
  const noteField = field("Note", textarea("note", ""), hint);
  openFormDialog("Add a note", noteField, "Save", ({ note }) => acknowledge(context, alert, note));
}

/**
 * @param {DomainContext} context
 * @param {Alert} alert
 */
function noteCell(context, alert) {
  if (alert.note) return [alert.note, h("small", "block", alert.note_by)];
  return canRespond(context) && button("Add a note", () => openNoteDialog(context, alert), "small");
}

/**
 * @param {DomainContext} context
 * @param {Alert} alert
 */
function acknowledgeCell(context, alert) {
  if (alert.acked_by) return badge(`Acknowledged by ${alert.acked_by}`, "warning");
  if (!canRespond(context)) return badge("Firing", "error");
  return button("Acknowledge", () => acknowledge(context, alert), "small primary");
}

/**
 * @param {Alert} alert
 * @param {string} zone
 */
function endedCell(alert, zone) {
  return [
    formatDateTime(alert.resolved_at ?? 0, zone),
    alert.reason && h("small", "block", alert.reason.replace("_", " ")),
    alert.late && h("small", "block", "reported late"),
  ];
}

/**
 * @param {Alert} alert
 * @param {string} zone
 */
function escalationLine(alert, zone) {
  const last = alert.escalations?.at(-1);
  return last && h("small", "block", `escalated ${formatDateTime(last.at, zone)}`);
}

/**
 * @param {DomainContext} context
 * @param {Alert[]} alerts
 * @param {Snooze[] | null} snoozes
 */
async function firingCard(context, alerts, snoozes) {
  const zone = context.domain.timezone;
  /** @param {Alert} alert */
  const snoozeCell = ({ thing }) =>
    snoozes?.some((snooze) => snooze.thing === thing)
      ? badge("Snoozed")
      : snoozeButton(context, thing, "small");
  const shown = alerts.slice(0, MAX_FIRING_SHOWN);
  const cells = new AlertCells();
  await Promise.all([cells.loadSettings(shown), cells.loadLatest(shown)]);
  poll(context.signal, PRESENT_VALUE_POLL_SECONDS, () => cells.loadLatest(shown));
  /** @type {Column<Alert>[]} */
  const columns = [
    ...cells.columns(),
    ["Value now", (alert) => cells.presentValue(alert, zone)],
    ["Began", (alert) => [relativeTime(alert.since, zone), escalationLine(alert, zone)]],
    ["Note", (alert) => noteCell(context, alert)],
    ["", (alert) => [acknowledgeCell(context, alert), snoozeCell(alert)]],
  ];
  const count =
    shown.length < alerts.length ? `The newest ${shown.length} of ${alerts.length}` : alerts.length;
  const whenEmpty = emptyState("alerts", "All is well", "No rule is firing in this domain.");
  return card(
    "Firing now",
    alerts.length > 0 && badge(count, "error"),
    table(columns, shown, whenEmpty),
  );
}

/**
 * The card with the alerts that are firing in the user's other domains, or null if there are none.
 * @param {DomainContext} context
 */
async function otherDomainsCard(context) {
  if (context.domains.length <= 1) return null;
  /** @type {Page<Alert>} */
  const { items, next } = await getJson(PATHS.alerts);
  const alerts = items.filter((alert) => alert.domain !== context.domain.domain);
  if (!alerts.length) return null;
  const cells = new AlertCells();
  await cells.loadSettings(alerts);
  /** @type {Column<Alert>[]} */
  const columns = [
    ["Domain", ({ domain }) => h("a", { href: `${domainHref(domain)}/alerts` }, domain)],
    ...cells.columns(),
  ];
  return card(
    "Firing in your other domains",
    next && badge("There are more"),
    table(columns, alerts),
  );
}

/**
 * The card with the alert that a notification links to, or null if the URL names no alert.
 * @param {DomainContext} context
 */
async function linkedCard(context) {
  const id = context.params.get("id");
  const thing = context.params.get("thing");
  if (!id || !thing) return null;
  /** @type {Page<Alert>} */
  const { items } = await getJson(context.paths.alerts, { thing, limit: MAX_LINKED_SEARCHED });
  const alerts = items.filter((alert) => alert.id === id);
  const cells = new AlertCells();
  await cells.loadSettings(alerts);
  const zone = context.domain.timezone;
  /** @type {Column<Alert>[]} */
  const columns = [
    ...cells.columns(),
    ["Began", (alert) => formatDateTime(alert.since, zone)],
    ["Ended", (alert) => (alert.resolved_at ? endedCell(alert, zone) : "Still firing")],
    ["Note", (alert) => noteCell(context, alert)],
    ["", (alert) => !alert.resolved_at && acknowledgeCell(context, alert)],
  ];
  const hint = "It is not among the thing's recent alerts that you can see.";
  const whenEmpty = emptyState("alerts", "The alert was not found", hint);
  return card("From your notification", null, table(columns, alerts, whenEmpty));
}

/** @param {DomainContext} context */
async function historyCard(context) {
  const zone = context.domain.timezone;
  const cells = new AlertCells();
  /** @type {Column<Alert>[]} */
  const columns = [
    ...cells.columns(),
    ["Began", (alert) => [formatDateTime(alert.since, zone), escalationLine(alert, zone)]],
    ["Ended", (alert) => endedCell(alert, zone)],
    ["Acknowledged by", (alert) => alert.acked_by],
    ["Note", (alert) => noteCell(context, alert)],
  ];
  const whenEmpty = emptyState(
    "audit",
    "No history yet",
    "Alerts that have ended are listed here.",
  );
  const resolved = await pagedTable(
    context.paths.alerts,
    { state: "resolved" },
    columns,
    whenEmpty,
    (alerts) => cells.loadSettings(alerts),
  );
  return card("History", null, resolved);
}

/**
 * @param {DomainContext} context
 * @param {[Alert[], Snooze[] | null]} shown
 */
async function refreshIfChanged(context, shown) {
  const current = await Promise.all([listFiringAlerts(context), loadSnoozes(context)]);
  const hasChanged = JSON.stringify(current) !== JSON.stringify(shown);
  if (hasChanged && !context.signal.aborted) await context.refresh();
}

/** @param {DomainContext} context */
export async function view(context) {
  const [alerts, snoozes, history, otherDomains, linked] = await Promise.all([
    listFiringAlerts(context),
    loadSnoozes(context),
    historyCard(context),
    otherDomainsCard(context),
    linkedCard(context),
  ]);
  poll(context.signal, POLL_SECONDS, () => refreshIfChanged(context, [alerts, snoozes]));
  const subtitle = `Times are in ${context.domain.timezone}.`;
  const banners = snoozes?.map((snooze) => snoozeBanner(context, snooze));
  const firing = await firingCard(context, alerts, snoozes);
  return page("Alerts", subtitle, null, linked, firing, banners, otherDomains, history);
}
