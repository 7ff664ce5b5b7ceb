// Creates, copies, renames and deletes a domain's dashboards.

import { listAll, sendJson } from "../lib/api.js";
import { openConfirmDialog, openFormDialog } from "../lib/dialogs.js";
import { changeResource } from "../lib/edits.js";
import { field, input } from "../lib/forms.js";
import { dashboardHref } from "../lib/links.js";
import { itemPath } from "../lib/paths.js";
import { dashboardTitle } from "./kinds.js";

const MAX_NAME_LENGTH = 40;

/**
 * @param {DomainPaths} paths
 * @param {string} name It may come from the URL, so it is escaped.
 */
export const dashboardPath = (paths, name) =>
  itemPath(paths.dashboards, encodeURIComponent(name).replaceAll("%3A", ":"));

/**
 * `base`, with a number if it is taken.
 * @param {string} base
 * @param {string[]} taken
 */
export function unusedName(base, taken, separator = "-") {
  let name = base;
  for (let number = 2; taken.includes(name); number += 1) name = `${base}${separator}${number}`;
  return name;
}

/**
 * A name for an address, such as `cold-store` for "Cold store".
 * @param {string | undefined} title
 */
export function nameFromTitle(title = "") {
  const plain = title.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = plain.slice(0, MAX_NAME_LENGTH).match(/[a-z0-9]+/g);
  return words?.join("-");
}

/**
 * Stores a definition as a new dashboard, and gives the address of its page.
 * @param {DomainContext} context
 * @param {Omit<Dashboard, "name">} definition
 */
export async function createDashboard({ domain, paths }, definition) {
  /** @type {Dashboard[]} */
  const existing = await listAll(paths.dashboards);
  const taken = existing.map((dashboard) => dashboard.name);
  const name = unusedName(nameFromTitle(definition.title) ?? "dashboard", taken);
  await sendJson("PUT", dashboardPath(paths, name), { ...definition, name });
  return dashboardHref(domain.domain, name);
}

/** @param {string} title */
export const titleField = (title) => field("Title", input("title", title, { required: true }));

/**
 * @param {DomainContext} context
 * @param {Dashboard} dashboard
 */
export function openCopyDialog(context, dashboard) {
  const fields = titleField(`${dashboardTitle(dashboard)} (copy)`);
  openFormDialog("Copy the dashboard", fields, "Copy", async ({ title }) => {
    location.assign(await createDashboard(context, { ...dashboard, title }));
  });
}

/**
 * @param {DomainContext} context
 * @param {Dashboard} dashboard
 */
export function openRenameDialog(context, dashboard) {
  const fields = titleField(dashboardTitle(dashboard));
  openFormDialog("Rename the dashboard", fields, "Rename", async ({ title }) => {
    const path = dashboardPath(context.paths, dashboard.name);
    /** @param {Dashboard} current */
    const rename = (current) => ({ ...current, title });
    await changeResource("PUT", path, rename);
    await context.refresh();
  });
}

/**
 * @param {DomainContext} context
 * @param {Dashboard} dashboard
 */
export function openDeleteDialog(context, dashboard) {
  const question = {
    title: `Delete ${dashboardTitle(dashboard)}?`,
    consequence: "Its share links stop working. No readings are deleted.",
    submitLabel: "Delete",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", dashboardPath(context.paths, dashboard.name));
    await context.refresh();
  });
}
