// A domain's audit log.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { badge, empty, page, pagedTable, tabs } from "../lib/ui.js";

const FILTERS = {
  "": "Everything",
  "write.refused": "Refused writes",
  thing: "Things",
  membership: "Members",
  key: "Keys",
  rule: "Rules",
};

/** @param {Entry} entry */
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

/** @param {Site} site */
export async function view(site) {
  const action = site.params.get("action") ?? "";
  /** @type {import("../lib/ui.js").Column<Entry>[]} */
  const columns = [
    ["When", (entry) => h("time", "", dateTime(entry.timestamp, site.domain.timezone))],
    ["Who", (entry) => entry.key_name ?? entry.actor.replace(/^(key:\w{8})\w+$/, "$1…")],
    [
      "What",
      (entry) => [
        badge(entry.action.replace(".", " "), entry.reason ? "bad" : ""),
        h("small", "block", entry.target),
      ],
    ],
    ["Details", details],
  ];
  const list = await pagedTable(
    `${site.api}/audit`,
    { action },
    columns,
    empty("audit", "Nothing here", "No entry of this kind has been made."),
  );
  return page(
    "Audit log",
    `Every change, and a sample of refused writes. Times are in ${site.domain.timezone}.`,
    null,
    tabs(
      action,
      Object.entries(FILTERS).map(([name, text]) => [
        name,
        text,
        withQuery(`${site.href}/audit`, { action: name }),
      ]),
    ),
    h("div", "card", list),
  );
}
