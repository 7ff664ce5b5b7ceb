// A thing's page: its heading, its firing alerts and its tabs.

import { getJson, listFiringAlerts } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { thingHref } from "../lib/links.js";
import { badge, button, labelBadges, notice, page, tabs } from "../lib/ui.js";
import { thingCharts } from "./thing-charts.js";
import { thingSettings } from "./thing-settings.js";
import { thingState } from "./thing-state.js";

/**
 * The tabs that the caller's role may open. `name` is the tab's URL segment.
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {LatestValues} latest
 */
function availableTabs(context, thing, latest) {
  const thingKeys = async () => {
    const { keyList } = await import("./key-list.js");
    return keyList(context, { path: context.paths.thing(thing.thing).keys, noun: "key" });
  };
  const viewerTabs = [
    { name: "", text: "Charts", render: () => thingCharts(context, thing, latest) },
    { name: "state", text: "State", render: () => thingState(context, thing) },
  ];
  const editorTabs = [
    { name: "keys", text: "Keys", render: thingKeys },
    { name: "settings", text: "Settings", render: () => thingSettings(context, thing) },
  ];
  const base = thingHref(context.domain.domain, thing.thing);
  const allowed = context.can("editor") ? [...viewerTabs, ...editorTabs] : viewerTabs;
  return allowed.map((tab) => ({ ...tab, href: tab.name ? `${base}/${tab.name}` : base }));
}

/** @param {Thing} thing */
function subtitle(thing) {
  const id = thing.name && h("code", "", thing.thing);
  const disabled = thing.disabled && badge("Disabled", "warning");
  return h("div", "badges", id, disabled, labelBadges(thing.labels));
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
function csvButtons(context, thing) {
  const upload = async () => (await import("./upload.js")).openUploadDialog(context, thing.thing);
  const download = async () => (await import("./download.js")).openDownloadDialog(context, thing);
  return [context.can("editor") && button("Upload CSV", upload), button("Download CSV", download)];
}

/**
 * @param {DomainContext} context
 * @param {Alert} alert
 */
function alertBanner(context, alert) {
  const content = [
    h("b", "", `Firing: ${alert.condition}`),
    h("span", "", "began ", relativeTime(alert.since, context.domain.timezone)),
    h("a", { href: `${context.href}/alerts` }, "See alerts"),
  ];
  return notice(content, "error");
}

/** @param {DomainContext} context */
export async function view(context) {
  const [name, tabName] = context.segments;
  const paths = context.paths.thing(name);
  /** @type {[Thing, LatestValues, Alert[]]} */
  const [thing, latest, alerts] = await Promise.all([
    getJson(paths.self),
    getJson(paths.latest),
    listFiringAlerts(context, name),
  ]);
  const available = availableTabs(context, thing, latest);
  const current = available.find((tab) => tab.name === tabName) ?? available[0];
  return page(
    thing.name ?? thing.thing,
    subtitle(thing),
    csvButtons(context, thing),
    alerts.map((alert) => alertBanner(context, alert)),
    tabs(current.name, available),
    await current.render(),
  );
}
