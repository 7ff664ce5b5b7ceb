// A thing's page, and its tabs but for the charts.

import { getJson, listFiringAlerts, mergePatch, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import {
  checkbox,
  field,
  form,
  formatPairs,
  input,
  openConfirmDialog,
  parseObject,
  parsePairs,
  textarea,
} from "../lib/forms.js";
import { badge, button, card, labelBadges, notice, page, tabs, toast } from "../lib/ui.js";
import { saveWithRetention } from "./retention.js";
import { thingCharts } from "./thing-charts.js";

/** @param {unknown} value */
const pretty = (value) => JSON.stringify(value, null, 2);

/** @param {DomainContext} context @param {string} path */
async function state(context, path) {
  /** @type {{desired: JsonObject, reported: JsonObject, delta: JsonObject, version: number}} */
  const { desired, reported, delta, version } = await getJson(`${path}/state`);
  /** @param {StringMap} values */
  const save = async (values) => {
    await sendJson("PATCH", `${path}/state`, {
      desired: mergePatch(desired, parseObject(values.desired)),
      version,
    });
    toast("Saved. The thing gets it when it next asks.");
    await context.refresh();
  };
  const unmet = Object.keys(delta);
  const wanted = context.can("editor")
    ? form(field("Desired state, as JSON", textarea("desired", pretty(desired), 10)), "Save", save)
    : h("pre", "", pretty(desired));
  const has = Object.keys(reported).length
    ? h("pre", "", pretty(reported))
    : h("p", "muted", "It has reported nothing yet.");
  return h(
    "div",
    "columns",
    card("Desired", null, h("div", "card-body", wanted)),
    card(
      "Reported",
      unmet.length
        ? badge(`Waiting for ${unmet.join(", ")}`, "warning")
        : badge("In step", "success"),
      h("div", "card-body", has),
    ),
  );
}

/** @param {DomainContext} context @param {Thing} thing @param {string} path */
function settings(context, thing, path) {
  const fields = [
    field("Display name", input("name", thing.name)),
    h(
      "div",
      "columns",
      field("Labels", textarea("labels", formatPairs(thing.labels)), "One “key: value” a line."),
      field("Units", textarea("units", formatPairs(thing.units)), "One “field: unit” a line."),
    ),
    field("Attributes", textarea("attributes", pretty(thing.attributes)), "Any JSON object."),
    field(
      "Retention",
      input("retention", thing.retention, { placeholder: context.domain.retention ?? "forever" }),
      "Such as 90d, 6mo or forever. Empty follows the domain.",
    ),
    checkbox(
      "disabled",
      "Disabled: it keeps its history, takes no readings and raises no alerts",
      thing.disabled,
    ),
  ];
  /** @param {StringMap} values */
  const submit = (values) => {
    const patch = mergePatch(
      { ...thing },
      {
        ...thing,
        name: values.name || null,
        labels: parsePairs(values.labels, thing.labels),
        units: parsePairs(values.units, thing.units),
        attributes: parseObject(values.attributes),
        retention: values.retention || null,
        disabled: "disabled" in values,
      },
    );
    return saveWithRetention(path, thing, context.domain.retention, patch, (body) =>
      sendJson("PATCH", path, body)
        .then(() => context.refresh())
        .then(() => toast("Saved.")),
    );
  };
  const remove = () =>
    openConfirmDialog(
      `Delete ${thing.name ?? thing.thing}?`,
      "All its readings, keys, state and alerts go with it, for good.",
      "Delete it",
      () => sendJson("DELETE", path).then(() => location.assign(`${context.href}/things`)),
      thing.thing,
    );
  return [
    card("Details", null, h("div", "card-body", form(fields, "Save", submit))),
    card("Delete this thing", button("Delete…", remove, "danger")),
  ];
}

/** @param {DomainContext} context */
export async function view(context) {
  const [name, tab = ""] = context.rest;
  const [path, href] = [
    `${context.api}/things/${encodeURIComponent(name)}`,
    `${context.href}/things/${name}`,
  ];
  /** @type {[Thing, LatestValues, Alert[]]} */
  const [thing, latest, alerts] = await Promise.all([
    getJson(path),
    getJson(`${path}/metrics/latest`),
    listFiringAlerts(context, name),
  ]);
  /** @type {[string, string, string][]} */
  const entries = [
    ["", "Charts", href],
    ["state", "State", `${href}/state`],
  ];
  if (context.can("editor"))
    entries.push(["keys", "Keys", `${href}/keys`], ["settings", "Settings", `${href}/settings`]);
  const current = entries.some(([own]) => own === tab) ? tab : "";
  /** @type {Record<string, () => Child | Promise<Child>>} */
  const bodies = {
    "": () => thingCharts(context, thing, latest),
    state: () => state(context, path),
    keys: async () => (await import("./keys.js")).keyList(context, `${path}/keys`, "key"),
    settings: () => settings(context, thing, path),
  };
  const about = h(
    "div",
    "badges",
    thing.name && h("code", "", thing.thing),
    thing.disabled && badge("Disabled", "warning"),
    labelBadges(thing.labels),
  );
  const actions = [
    context.can("editor") &&
      button("Upload CSV", async () => (await import("./upload.js")).upload(context, thing.thing)),
    button("Download CSV", async () => (await import("./download.js")).download(context, thing)),
  ];
  const warnings = alerts.map((alert) =>
    notice(
      [
        h("b", "", `Firing: ${alert.condition}`),
        h("span", "", "began ", relativeTime(alert.since, context.domain.timezone)),
        h("a", { href: `${context.href}/alerts` }, "See alerts"),
      ],
      "error",
    ),
  );
  return page(
    thing.name ?? thing.thing,
    about,
    actions,
    warnings,
    tabs(current, entries),
    await bodies[current](),
  );
}
