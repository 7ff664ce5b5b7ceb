// A thing's page, and its tabs but for the charts.

import { call, firing, get, mergePatch } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import {
  checkbox,
  confirm,
  field,
  form,
  input,
  pairsText,
  parseObject,
  parsePairs,
  textarea,
} from "../lib/forms.js";
import { badge, button, card, labelBadges, notice, page, tabs, toast } from "../lib/ui.js";
import { saveWithRetention } from "./retention.js";
import { explorer } from "./thing-charts.js";

/** @param {unknown} value */
const pretty = (value) => JSON.stringify(value, null, 2);

/** @param {Site} site @param {string} path */
async function state(site, path) {
  /** @type {{desired: Json, reported: Json, delta: Json, version: number}} */
  const { desired, reported, delta, version } = await get(`${path}/state`);
  /** @param {Values} values */
  const save = async (values) => {
    await call("PATCH", `${path}/state`, {
      desired: mergePatch(desired, parseObject(values.desired)),
      version,
    });
    toast("Saved. The thing gets it when it next asks.");
    await site.refresh();
  };
  const unmet = Object.keys(delta);
  const wanted = site.can("editor")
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
      unmet.length ? badge(`Waiting for ${unmet.join(", ")}`, "warn") : badge("In step", "good"),
      h("div", "card-body", has),
    ),
  );
}

/** @param {Site} site @param {Thing} thing @param {string} path */
function settings(site, thing, path) {
  const fields = [
    field("Display name", input("name", thing.name)),
    h(
      "div",
      "columns",
      field("Labels", textarea("labels", pairsText(thing.labels)), "One “key: value” a line."),
      field("Units", textarea("units", pairsText(thing.units)), "One “field: unit” a line."),
    ),
    field("Attributes", textarea("attributes", pretty(thing.attributes)), "Any JSON object."),
    field(
      "Retention",
      input("retention", thing.retention, { placeholder: site.domain.retention ?? "forever" }),
      "Such as 90d, 6mo or forever. Empty follows the domain.",
    ),
    checkbox(
      "disabled",
      "Disabled: it keeps its history, takes no readings and raises no alerts",
      thing.disabled,
    ),
  ];
  /** @param {Values} values */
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
    return saveWithRetention(path, thing, site.domain.retention, patch, (body) =>
      call("PATCH", path, body)
        .then(() => site.refresh())
        .then(() => toast("Saved.")),
    );
  };
  const remove = () =>
    confirm(
      `Delete ${thing.name ?? thing.thing}?`,
      "All its readings, keys, state and alerts go with it, for good.",
      "Delete it",
      () => call("DELETE", path).then(() => location.assign(`${site.href}/things`)),
      thing.thing,
    );
  return [
    card("Details", null, h("div", "card-body", form(fields, "Save", submit))),
    card("Delete this thing", button("Delete…", remove, "danger")),
  ];
}

/** @param {Site} site */
export async function view(site) {
  const [name, tab = ""] = site.rest;
  const [path, href] = [
    `${site.api}/things/${encodeURIComponent(name)}`,
    `${site.href}/things/${name}`,
  ];
  /** @type {[Thing, Latest, Alert[]]} */
  const [thing, latest, alerts] = await Promise.all([
    get(path),
    get(`${path}/metrics/latest`),
    firing(site, name),
  ]);
  /** @type {[string, string, string][]} */
  const entries = [
    ["", "Charts", href],
    ["state", "State", `${href}/state`],
  ];
  if (site.can("editor"))
    entries.push(["keys", "Keys", `${href}/keys`], ["settings", "Settings", `${href}/settings`]);
  const current = entries.some(([own]) => own === tab) ? tab : "";
  /** @type {Record<string, () => Child | Promise<Child>>} */
  const bodies = {
    "": () => explorer(site, thing, latest),
    state: () => state(site, path),
    keys: async () => (await import("./keys.js")).keyring(site, `${path}/keys`, "key"),
    settings: () => settings(site, thing, path),
  };
  const about = h(
    "div",
    "badges",
    thing.name && h("code", "", thing.thing),
    thing.disabled && badge("Disabled", "warn"),
    labelBadges(thing.labels),
  );
  const actions = [
    site.can("editor") &&
      button("Upload CSV", async () => (await import("./upload.js")).upload(site, thing.thing)),
    button("Download CSV", async () => (await import("./download.js")).download(site, thing)),
  ];
  const warnings = alerts.map((alert) =>
    notice(
      [
        h("b", "", `Firing: ${alert.condition}`),
        h("span", "", "began ", ago(alert.since, site.domain.timezone)),
        h("a", { href: `${site.href}/alerts` }, "See alerts"),
      ],
      "bad",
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
