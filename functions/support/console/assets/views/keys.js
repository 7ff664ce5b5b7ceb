// The keys of a domain or a thing, and the tokens of a user.

import { listAll, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import {
  field,
  input,
  openConfirmDialog,
  openFormDialog,
  select,
  showSecret,
} from "../lib/forms.js";
import { badge, button, card, emptyState, page, table } from "../lib/ui.js";
import { ROLES } from "./members.js";

/** @param {ViewContext} place @param {string} path @param {"key" | "token"} noun */
export async function keyList(place, path, noun, hasRoles = false) {
  /** @type {ApiKey[]} */
  const keys = await listAll(path);
  const fields = () => [
    field("What it is for", input("name")),
    hasRoles &&
      field(
        "Role",
        select("role", [
          ["ingest", "Ingest: writes any thing's readings, reads nothing"],
          ...ROLES,
        ]),
      ),
    field(
      "Expires",
      select("expires_in", [
        ["", "Never"],
        ["30d", "In 30 days"],
        ["90d", "In 90 days"],
        ["1y", "In a year"],
      ]),
    ),
  ];
  /** @param {StringMap} values */
  const issue = async ({ name, role, expires_in }) => {
    /** @type {{token: string}} */
    const issued = await sendJson("POST", path, {
      name: name || null,
      role,
      expires_in: expires_in || null,
    });
    showSecret(`New ${noun}`, issued.token, "Send it as “Authorization: Bearer …”.");
    await place.refresh();
  };
  /** @param {ApiKey} key */
  const revoke = ({ id, name }) =>
    openConfirmDialog(
      `Revoke ${name ?? `this ${noun}`}?`,
      "Whatever uses it is locked out within 5 seconds. Readings stay.",
      "Revoke it",
      () => sendJson("DELETE", `${path}/${id}`).then(() => place.refresh()),
    );
  /** @param {ApiKey} key */
  const takeOver = ({ id, name, created_by }) =>
    openConfirmDialog(
      `Take over ${name ?? "this key"}?`,
      `It gets its rights back, for whoever holds it. If ${created_by} may have kept it, revoke it instead.`,
      "Take it over",
      () => sendJson("POST", `${site?.api}/keys/${id}/takeover`).then(() => place.refresh()),
    );
  const site = "api" in place ? /** @type {DomainContext} */ (place) : null;
  /** @type {import("../lib/ui.js").Column<ApiKey>[]} */
  const columns = [
    [
      "Name",
      (key) => [
        h("b", "", key.name ?? "Not named"),
        " ",
        key.role && badge(key.role),
        " ",
        key.restricted && badge("Restricted: its maker is no admin", "warning"),
        h("small", "block", key.id),
      ],
    ],
    [
      "Created",
      (key) => [
        relativeTime(key.created),
        key.created_by && h("small", "block", `by ${key.created_by}`),
      ],
    ],
    ["Expires", (key) => relativeTime(key.expires)],
    [
      "",
      (key) => [
        key.restricted && site?.can("admin") && button("Take over", () => takeOver(key), "small"),
        button("Revoke", () => revoke(key), "small quiet"),
      ],
    ],
  ];
  keys.sort((a, b) => b.created.localeCompare(a.created));
  return card(
    noun === "key" ? "Keys in use" : "API tokens",
    button(
      `New ${noun}`,
      () => openFormDialog(`New ${noun}`, fields(), "Create", issue),
      "primary",
    ),
    table(
      columns,
      keys,
      emptyState("keys", `No ${noun}s`, `A ${noun} lets a program or a device use the API.`),
    ),
  );
}

/** @param {DomainContext} site */
export async function view(site) {
  return page(
    "Keys",
    "For gateways, dashboards and scripts. Each thing has keys of its own too.",
    null,
    await keyList(site, `${site.api}/keys`, "key", true),
  );
}
