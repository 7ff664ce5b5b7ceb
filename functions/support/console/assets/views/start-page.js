// Decides which page a domain opens on.

import { listAll } from "../lib/api.js";
import { dashboardHref, thingsHref } from "../lib/links.js";

/** @param {string} domain */
export const lastDashboardKey = (domain) => `thingstead.dashboard.${domain}`;

/**
 * The dashboard that was last open, or else the first one, or else the list of things.
 * @param {DomainContext} context
 */
export async function startHref({ domain: { domain }, paths }) {
  /** @type {Dashboard[]} */
  const dashboards = await listAll(paths.dashboards).catch(() => []);
  const last = localStorage.getItem(lastDashboardKey(domain));
  const start = dashboards.find(({ name }) => name === last) ?? dashboards[0];
  return start ? dashboardHref(domain, start.name) : thingsHref(domain);
}
