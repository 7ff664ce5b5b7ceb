// A thing's page: its heading, its firing alerts and its tabs.

import { getJson, listFiringAlerts } from "../lib/api.js";
import { describeCondition } from "../lib/conditions.js";
import { h } from "../lib/dom.js";
import { loadFields } from "../lib/fields.js";
import { relativeTime } from "../lib/format.js";
import { thingHref } from "../lib/links.js";
import { badge, button, labelBadges, notice, page, tabs } from "../lib/ui.js";
import { loadSnoozes, snoozeBanner, snoozeButton } from "./snooze.js";
import { thingCharts } from "./thing-charts.js";
import { thingState } from "./thing-state.js";

/**
 * The tabs that the caller's role may open. `name` is the tab's URL segment.
 * @param {DomainContext} context
 * @param {ThingPage} data
 */
function availableTabs(context, data) {
  const { thing } = data;
  const thingFields = async () => (await import("./thing-fields.js")).thingFieldsTab(context, data);
  const thingSettings = async () =>
    (await import("./thing-settings.js")).thingSettings(context, thing);
  const thingKeys = async () => {
    const { keyList } = await import("./key-list.js");
    return keyList(context, { path: context.paths.thing(thing.thing).keys, noun: "key" });
  };
  const viewerTabs = [
    { name: "", text: "Charts", render: () => thingCharts(context, data) },
    { name: "fields", text: "Fields", render: thingFields },
    { name: "state", text: "State", render: () => thingState(context, thing) },
  ];
  const keysTab = { name: "keys", text: "Keys", render: thingKeys };
  const settingsTab = { name: "settings", text: "Settings", render: thingSettings };
  const base = thingHref(context.domain.domain, thing.thing);
  const allowed = [
    ...viewerTabs,
    ...(context.canChangeDomain() ? [keysTab] : []),
    ...(context.canChangeThings() ? [settingsTab] : []),
  ];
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
 * @param {ThingFields} thingFields
 */
function alertBanner(context, alert, thingFields) {
  const content = [
    h("b", "", `Firing: ${describeCondition(alert, thingFields)}`),
    h("span", "", "began ", relativeTime(alert.since, context.domain.timezone)),
    h("a", { href: `${context.href}/alerts` }, "See alerts"),
  ];
  return notice(content, "error");
}

/** @param {DomainContext} context */
export async function view(context) {
  const [name, tabName] = context.segments;
  // This page needs no thing, because a rename or a move removes it.
  if (tabName === "transfer" && context.canChangeDomain())
    return (await import("./transfer-status.js")).transferPage(context, name);
  const paths = context.paths.thing(name);
  /** @type {[Thing, LatestValues, ThingFields, Alert[], Snooze[] | null]} */
  const [thing, latest, thingFields, alerts, snoozes] = await Promise.all([
    getJson(paths.self),
    getJson(paths.latest, { raw: !tabName && context.params.has("raw") }),
    loadFields(context, name),
    listFiringAlerts(context, name),
    loadSnoozes(context),
  ]);
  const snooze = snoozes?.find((snooze) => snooze.thing === thing.thing);
  const available = availableTabs(context, { thing, latest, thingFields });
  const current = available.find((tab) => tab.name === tabName) ?? available[0];
  return page(
    thing.name ?? thing.thing,
    subtitle(thing),
    [snoozes && !snooze && snoozeButton(context, thing.thing), csvButtons(context, thing)],
    snooze && snoozeBanner(context, snooze),
    alerts.map((alert) => alertBanner(context, alert, thingFields)),
    tabs(current.name, available),
    await current.render(),
  );
}
