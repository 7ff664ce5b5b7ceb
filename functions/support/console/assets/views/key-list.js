// The card that lists, creates and revokes the keys of a domain or a thing, or the tokens of a
// user.

import { listAll, sendJson } from "../lib/api.js";
import { openConfirmDialog, openFormDialog, showSecret } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { expiryField, field, input } from "../lib/forms.js";
import { itemPath } from "../lib/paths.js";
import { ROLE_OPTIONS } from "../lib/roles.js";
import { table } from "../lib/tables.js";
import { badge, button, card, emptyState } from "../lib/ui.js";
import { grantFields, scopeCell } from "./grant-fields.js";

/**
 * The API path of a set of keys, what the page calls them, and whether each key has a role.
 * @typedef {{path: string, noun: "key" | "token", hasRoles?: boolean}} KeyCollection
 */

/** @type {[string, string][]} */
const KEY_ROLE_OPTIONS = [["ingest", "Ingest: writes readings, reads nothing"], ...ROLE_OPTIONS];

/**
 * @param {ViewContext | DomainContext} context
 * @param {KeyCollection} collection
 */
async function openNewKeyDialog(context, { path, noun, hasRoles }) {
  const grant =
    hasRoles && "domain" in context ? await grantFields(context, KEY_ROLE_OPTIONS) : null;
  const fields = [field("What it is for", input("name")), grant?.fields, expiryField()];
  openFormDialog(`New ${noun}`, fields, "Create", async ({ name, expires_in }) => {
    const body = { name: name || null, ...grant?.read(), expires_in: expires_in || null };
    /** @type {{token: string}} */
    const created = await sendJson("POST", path, body);
    showSecret(`New ${noun}`, created.token, "Send it in the header “Authorization: Bearer …”.");
    await context.refresh();
  });
}

/**
 * @param {ViewContext} context
 * @param {KeyCollection} collection
 * @param {ApiKey} key
 */
function confirmRevoke(context, { path, noun }, key) {
  const question = {
    title: `Revoke ${key.name ?? `this ${noun}`}?`,
    consequence: "It stops working within 5 seconds. Stored readings are kept.",
    submitLabel: "Revoke it",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", itemPath(path, key.id));
    await context.refresh();
  });
}

/**
 * @param {DomainContext} context
 * @param {ApiKey} key
 */
function confirmTakeOver(context, key) {
  const question = {
    title: `Take over ${key.name ?? "this key"}?`,
    consequence:
      "The key regains its rights, and anyone who has a copy can use them. " +
      `If ${key.created_by} may have kept a copy, revoke the key instead.`,
    submitLabel: "Take it over",
  };
  openConfirmDialog(question, async () => {
    await sendJson("POST", context.paths.takeOverKey(key.id));
    await context.refresh();
  });
}

/**
 * @param {ViewContext | DomainContext} context
 * @param {ApiKey} key
 */
function takeOverButton(context, key) {
  if (!key.restricted || !("domain" in context) || !context.can("admin")) return null;
  return button("Take over", () => confirmTakeOver(context, key), "small");
}

/** @param {ApiKey} key */
function nameCell(key) {
  return [
    h("b", "", key.name ?? "Not named"),
    " ",
    key.role && badge(key.role),
    " ",
    key.restricted && badge("Restricted: its creator is no longer an admin", "warning"),
    h("small", "block", key.id),
  ];
}

/** @param {ApiKey} key */
function createdCell(key) {
  return [relativeTime(key.created), key.created_by && h("small", "block", `by ${key.created_by}`)];
}

/**
 * @param {ViewContext | DomainContext} context
 * @param {KeyCollection} collection
 */
export async function keyList(context, collection) {
  const { path, noun } = collection;
  /** @type {ApiKey[]} */
  const keys = await listAll(path);
  keys.sort((a, b) => b.created.localeCompare(a.created));
  /** @param {ApiKey} key */
  const actionsCell = (key) => [
    takeOverButton(context, key),
    button("Revoke", () => confirmRevoke(context, collection, key), "small quiet"),
  ];
  /** @type {Column<ApiKey>[]} */
  const columns = [
    ["Name", nameCell],
    ["Created", createdCell],
    ["Expires", (key) => relativeTime(key.expires)],
    ["", actionsCell],
  ];
  if (collection.hasRoles && "domain" in context) {
    columns.splice(1, 0, ["Covers", (key) => scopeCell(key.scope, context.domain.timezone)]);
  }
  const hint = `A ${noun} lets a program or a device use the API.`;
  return card(
    noun === "key" ? "Keys in use" : "API tokens",
    button(`New ${noun}`, () => openNewKeyDialog(context, collection), "primary"),
    table(columns, keys, emptyState("keys", `No ${noun}s`, hint)),
  );
}
