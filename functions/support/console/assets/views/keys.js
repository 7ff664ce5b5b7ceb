// The keys of a domain or a thing, and the tokens of a user.

import { all, call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { ask, confirm, field, input, select, showOnce } from "../lib/forms.js";
import { badge, button, card, empty, page, table } from "../lib/ui.js";
import { ROLES } from "./members.js";

/** @param {Place} place @param {string} path @param {"key" | "token"} noun */
export async function keyring(place, path, noun, hasRoles = false) {
  /** @type {Key[]} */
  const keys = await all(path);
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
  /** @param {Values} values */
  const issue = async ({ name, role, expires_in }) => {
    /** @type {{token: string}} */
    const issued = await call("POST", path, {
      name: name || null,
      role,
      expires_in: expires_in || null,
    });
    showOnce(`New ${noun}`, issued.token, "Send it as “Authorization: Bearer …”.");
    await place.refresh();
  };
  /** @param {Key} key */
  const revoke = ({ id, name }) =>
    confirm(
      `Revoke ${name ?? `this ${noun}`}?`,
      "Whatever uses it is locked out within 5 seconds. Readings stay.",
      "Revoke it",
      () => call("DELETE", `${path}/${id}`).then(() => place.refresh()),
    );
  /** @param {Key} key */
  const takeOver = ({ id, name, created_by }) =>
    confirm(
      `Take over ${name ?? "this key"}?`,
      `It gets its rights back, for whoever holds it. If ${created_by} may have kept it, revoke it instead.`,
      "Take it over",
      () => call("POST", `${site?.api}/keys/${id}/takeover`).then(() => place.refresh()),
    );
  const site = "api" in place ? /** @type {Site} */ (place) : null;
  /** @type {import("../lib/ui.js").Column<Key>[]} */
  const columns = [
    [
      "Name",
      (key) => [
        h("b", "", key.name ?? "Not named"),
        " ",
        key.role && badge(key.role),
        " ",
        key.restricted && badge("Restricted: its maker is no admin", "warn"),
        h("small", "block", key.id),
      ],
    ],
    [
      "Created",
      (key) => [ago(key.created), key.created_by && h("small", "block", `by ${key.created_by}`)],
    ],
    ["Expires", (key) => ago(key.expires)],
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
    button(`New ${noun}`, () => ask(`New ${noun}`, fields(), "Create", issue), "primary"),
    table(
      columns,
      keys,
      empty("keys", `No ${noun}s`, `A ${noun} lets a program or a device use the API.`),
    ),
  );
}

/** @param {Site} site */
export async function view(site) {
  return page(
    "Keys",
    "For gateways, dashboards and scripts. Each thing has keys of its own too.",
    null,
    await keyring(site, `${site.api}/keys`, "key", true),
  );
}
