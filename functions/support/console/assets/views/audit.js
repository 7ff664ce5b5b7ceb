// A domain's audit log.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatDateTime } from "../lib/format.js";
import { badge, emptyState, page, pagedTable, tabs } from "../lib/ui.js";

const FILTERS = {
  "": "Everything",
  "write.refused": "Refused writes",
  thing: "Things",
  membership: "Members",
  key: "Keys",
  rule: "Rules",
};

/** @param {AuditEntry} entry */
function details({ reason, changes = {} }) {
  const lines = Object.entries(changes).map(([name, { from, to }]) => {
    const sides = [
      from === null ? null : JSON.stringify(from),
      to === null ? "removed" : JSON.stringify(to),
    ];
    return h("small", "block", h("b", "", name), ` ${sides.filter(Boolean).join(" → ")}`);
  });
  return [reason, lines];
}

/** @param {DomainContext} context */
export async function view(context) {
  const action = context.params.get("action") ?? "";
  /** @type {import("../lib/ui.js").Column<AuditEntry>[]} */
  const columns = [
    ["When", (entry) => h("time", "", formatDateTime(entry.timestamp, context.domain.timezone))],
    ["Who", (entry) => entry.key_name ?? entry.actor.replace(/^(key:\w{8})\w+$/, "$1…")],
    [
      "What",
      (entry) => [
        badge(entry.action.replace(".", " "), entry.reason ? "error" : ""),
        h("small", "block", entry.target),
      ],
    ],
    ["Details", details],
  ];
  const list = await pagedTable(
    `${context.api}/audit`,
    { action },
    columns,
    emptyState("audit", "Nothing here", "No entry of this kind has been made."),
  );
  return page(
    "Audit log",
    `Every change, and a sample of refused writes. Times are in ${context.domain.timezone}.`,
    null,
    tabs(
      action,
      Object.entries(FILTERS).map(([name, text]) => [
        name,
        text,
        withQuery(`${context.href}/audit`, { action: name }),
      ]),
    ),
    h("div", "card", list),
  );
}
