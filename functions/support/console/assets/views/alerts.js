// What is firing, and the history.

import { getJson, listFiringAlerts, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatDateTime, formatValue, relativeTime } from "../lib/format.js";
import { field, openFormDialog, textarea } from "../lib/forms.js";
import { badge, button, card, emptyState, page, pagedTable, poll, table } from "../lib/ui.js";

const MAX_SHOWN = 200;

/** @param {DomainContext} context */
export async function view(context) {
  const zone = context.domain.timezone;
  /** @param {Alert} alert @param {string} [note] */
  const acknowledge = (alert, note) =>
    sendJson("POST", `${context.api}/alerts/${alert.id}/ack`, { note }).then(() =>
      context.refresh(),
    );
  /** @param {Alert} alert */
  const askForNote = (alert) =>
    openFormDialog(
      "Add a note",
      field(
        "Note",
        textarea("note", ""),
        "Saving it also acknowledges the alert. It cannot be changed later.",
      ),
      "Save",
      (values) => acknowledge(alert, values.note),
    );
  /** @type {import("../lib/ui.js").Column<Alert>} */
  const note = [
    "Note",
    (alert) =>
      alert.note
        ? [alert.note, h("small", "block", alert.note_by)]
        : context.can("responder") && button("Add a note", () => askForNote(alert), "small"),
  ];
  /** @param {Alert} alert */
  const thing = (alert) =>
    h("a", { class: "row-link", href: `#/d/${alert.domain}/things/${alert.thing}` }, alert.thing);
  /** @type {import("../lib/ui.js").Column<Alert>[]} */
  const what = [
    ["Thing", thing],
    ["What", (alert) => [alert.condition, h("small", "block", `Rule ${alert.rule}`)]],
    ["Value", (alert) => alert.value !== null && formatValue(alert.value)],
  ];
  /** @type {import("../lib/ui.js").Column<Alert>[]} */
  const open = [
    ...what,
    ["Began", (alert) => relativeTime(alert.since, zone)],
    note,
    [
      "",
      (alert) => {
        if (alert.acked_by) return badge(`Acknowledged by ${alert.acked_by}`, "warning");
        return context.can("responder")
          ? button("Acknowledge", () => acknowledge(alert), "small primary")
          : badge("Firing", "error");
      },
    ],
  ];
  /** @type {import("../lib/ui.js").Column<Alert>[]} */
  const past = [
    ...what,
    ["Began", (alert) => formatDateTime(alert.since, zone)],
    [
      "Ended",
      (alert) => [
        formatDateTime(alert.resolved_at ?? 0, zone),
        alert.reason && h("small", "block", alert.reason.replace("_", " ")),
        alert.late && h("small", "block", "reported late"),
      ],
    ],
    ["Acknowledged by", (alert) => alert.acked_by],
    note,
  ];
  /** @type {[Alert[], HTMLElement, Page<Alert> | null]} */
  const [alerts, history, everywhere] = await Promise.all([
    listFiringAlerts(context),
    pagedTable(
      `${context.api}/alerts`,
      { state: "resolved" },
      past,
      emptyState("audit", "No history yet", "Alerts that have ended are listed here."),
    ),
    context.domains.length > 1 ? getJson("/v1/alerts") : null,
  ]);
  poll(
    context.signal,
    10,
    async () =>
      JSON.stringify(await listFiringAlerts(context)) !== JSON.stringify(alerts) &&
      !context.signal.aborted &&
      context.refresh(),
  );
  const elsewhere = everywhere
    ? everywhere.items.filter((alert) => alert.domain !== context.domain.domain)
    : [];
  return page(
    "Alerts",
    `Times are in ${zone}.`,
    null,
    card(
      "Firing now",
      alerts.length > 0 &&
        badge(
          alerts.length > MAX_SHOWN ? `The newest ${MAX_SHOWN} of ${alerts.length}` : alerts.length,
          "error",
        ),
      table(
        open,
        alerts.slice(0, MAX_SHOWN),
        emptyState("alerts", "All is well", "No rule is firing in this domain."),
      ),
    ),
    elsewhere.length > 0 &&
      card(
        "Firing in your other domains",
        everywhere?.next && badge("There are more"),
        table(
          [
            ["Domain", (alert) => h("a", { href: `#/d/${alert.domain}/alerts` }, alert.domain)],
            ...what,
          ],
          elsewhere,
        ),
      ),
    card("History", null, history),
  );
}
