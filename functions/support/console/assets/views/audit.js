// A domain's audit log.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatDateTime } from "../lib/format.js";
import { pagedTable } from "../lib/tables.js";
import { badge, emptyState, page, tabs } from "../lib/ui.js";

/** The text of each tab, by its value of the `action` parameter. */
const FILTERS = {
  "": "Everything",
  "write.refused": "Refused writes",
  thing: "Things",
  membership: "Members",
  key: "Keys",
  rule: "Rules",
};

/** @param {AuditEntry} entry */
const actorCell = (entry) => entry.key_name ?? entry.actor.replace(/^(key:\w{8})\w+$/, "$1…");

/** @param {AuditEntry} entry */
function actionCell({ action, reason, target }) {
  return [badge(action.replace(".", " "), reason ? "error" : ""), h("small", "block", target)];
}

/** @param {AuditEntry} entry */
function detailsCell({ reason, changes = {} }) {
  const lines = Object.entries(changes).map(([name, { from, to }]) => {
    const before = from === null ? null : JSON.stringify(from);
    const after = to === null ? "removed" : JSON.stringify(to);
    return h("small", "block", h("b", "", name), ` ${[before, after].filter(Boolean).join(" → ")}`);
  });
  return [reason, lines];
}

/** @param {DomainContext} context */
export async function view(context) {
  const zone = context.domain.timezone;
  const action = context.params.get("action") ?? "";
  /** @type {Column<AuditEntry>[]} */
  const columns = [
    ["When", (entry) => h("time", "", formatDateTime(entry.timestamp, zone))],
    ["Who", actorCell],
    ["What", actionCell],
    ["Details", detailsCell],
  ];
  const whenEmpty = emptyState("audit", "Nothing here", "The log has no entries of this kind.");
  const filterTabs = Object.entries(FILTERS).map(([name, text]) => ({
    name,
    text,
    href: withQuery(`${context.href}/audit`, { action: name }),
  }));
  return page(
    "Audit log",
    `Every change, and a sample of refused writes. Times are in ${zone}.`,
    null,
    tabs(action, filterTabs),
    h("div", "card", await pagedTable(context.paths.audit, { action }, columns, whenEmpty)),
  );
}
