// What is firing, and the history.

import { call, firing, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, dateTime, show } from "../lib/format.js";
import { ask, field, textarea } from "../lib/forms.js";
import { badge, button, card, empty, page, pagedTable, repeat, table } from "../lib/ui.js";

const MOST_SHOWN = 200;

/** @param {Site} site */
export async function view(site) {
  const zone = site.domain.timezone;
  /** @param {Alert} alert @param {string} [note] */
  const acknowledge = (alert, note) =>
    call("POST", `${site.api}/alerts/${alert.id}/ack`, { note }).then(() => site.refresh());
  /** @param {Alert} alert */
  const askForNote = (alert) =>
    ask(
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
        : site.can("responder") && button("Add a note", () => askForNote(alert), "small"),
  ];
  /** @param {Alert} alert */
  const thing = (alert) =>
    h("a", { class: "strong", href: `#/d/${alert.domain}/things/${alert.thing}` }, alert.thing);
  /** @type {import("../lib/ui.js").Column<Alert>[]} */
  const what = [
    ["Thing", thing],
    ["What", (alert) => [alert.condition, h("small", "block", `Rule ${alert.rule}`)]],
    ["Value", (alert) => alert.value !== null && show(alert.value)],
  ];
  /** @type {import("../lib/ui.js").Column<Alert>[]} */
  const open = [
    ...what,
    ["Began", (alert) => ago(alert.since, zone)],
    note,
    [
      "",
      (alert) => {
        if (alert.acked_by) return badge(`Acknowledged by ${alert.acked_by}`, "warn");
        return site.can("responder")
          ? button("Acknowledge", () => acknowledge(alert), "small primary")
          : badge("Firing", "bad");
      },
    ],
  ];
  /** @type {import("../lib/ui.js").Column<Alert>[]} */
  const past = [
    ...what,
    ["Began", (alert) => dateTime(alert.since, zone)],
    [
      "Ended",
      (alert) => [
        dateTime(alert.resolved_at ?? 0, zone),
        alert.reason && h("small", "block", alert.reason.replace("_", " ")),
        alert.late && h("small", "block", "reported late"),
      ],
    ],
    ["Acknowledged by", (alert) => alert.acked_by],
    note,
  ];
  /** @type {[Alert[], HTMLElement, List<Alert> | null]} */
  const [alerts, history, everywhere] = await Promise.all([
    firing(site),
    pagedTable(
      `${site.api}/alerts`,
      { state: "resolved" },
      past,
      empty("audit", "No history yet", "Alerts that have ended are listed here."),
    ),
    site.domains.length > 1 ? get("/v1/alerts") : null,
  ]);
  repeat(
    site.signal,
    10,
    async () =>
      JSON.stringify(await firing(site)) !== JSON.stringify(alerts) &&
      !site.signal.aborted &&
      site.refresh(),
  );
  const elsewhere = everywhere
    ? everywhere.items.filter((alert) => alert.domain !== site.domain.domain)
    : [];
  return page(
    "Alerts",
    `Times are in ${zone}.`,
    null,
    card(
      "Firing now",
      alerts.length > 0 &&
        badge(
          alerts.length > MOST_SHOWN
            ? `The newest ${MOST_SHOWN} of ${alerts.length}`
            : alerts.length,
          "bad",
        ),
      table(
        open,
        alerts.slice(0, MOST_SHOWN),
        empty("alerts", "All is well", "No rule is firing in this domain."),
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
