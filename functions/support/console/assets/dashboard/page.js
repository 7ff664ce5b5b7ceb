// A dashboard's page for a signed-in member.

import { getJson, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dashboardHref, thingHref } from "../lib/links.js";
import { button } from "../lib/ui.js";
import { lastDashboardKey } from "../views/start-page.js";
import { LiveDashboard } from "./live.js";
import { dashboardPath } from "./saved.js";

/**
 * @param {DomainContext} context
 * @param {LiveDashboard} live
 */
function actions(context, live) {
  const href = `${dashboardHref(context.domain.domain, live.dashboard.name)}/edit`;
  const wall = async () => (await import("./wall-dialog.js")).openWallDialog(context, live);
  const share = async () =>
    (await import("./share-dialog.js")).shareDialog(context, live.dashboard);
  return [
    button("Wall screen", wall, "wide-only"),
    context.can("admin") && button("Share", share),
    context.canChangeDomain() && h("a", { class: "button primary", href }, "Edit"),
  ];
}

/** @param {DomainContext} context */
export async function view(context) {
  const { domain, paths, signal } = context;
  const path = dashboardPath(paths, context.segments[0]);
  /** @type {Dashboard} */
  const dashboard = await getJson(path, {}, signal);
  localStorage.setItem(lastDashboardKey(domain.domain), dashboard.name);
  /** @type {import("./live.js").Reader} */
  const reader = {
    path,
    signal,
    get: getJson,
    zone: domain.timezone,
    onGone: () => context.refresh(),
    host: {
      thingHref: (thing) => thingHref(domain.domain, thing),
      setDesired: (thing, desired) => sendJson("PATCH", paths.thing(thing).state, { desired }),
    },
  };
  return new LiveDashboard(dashboard, reader, (live) => actions(context, live)).element;
}
