// The Fields tab of a thing: each field's settings and where they come from, and the corrections.

import { getJson, listAll, sendJson, withQuery } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { formatFieldValue, hasLabels, sortFields } from "../lib/fields.js";
import { formatCount } from "../lib/format.js";
import { field, input } from "../lib/forms.js";
import { mergePatch } from "../lib/json.js";
import { table } from "../lib/tables.js";
import { rangeFields, readRangeFields } from "../lib/time-range.js";
import { button, card, emptyState, errorToast, notice, toast } from "../lib/ui.js";
import { openFieldDialog, ownSettings, settingBadges, withSettings } from "./field-settings.js";
import { correctionsCard } from "./thing-corrections.js";

/** A delete needs both ends of its range. These lie beyond every reading. */
const ALL_TIME = { from: "0001-01-01T00:00:00Z", to: "9998-12-31T23:59:59Z" };

/**
 * The settings that apply to a field, grouped by the thing or the profile that they come from.
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {FieldProfile[]} profiles The profiles that cover the thing, in order of name.
 * @param {string} name
 */
function settingsCell(context, thing, profiles, name) {
  const own = ownSettings(thing, name);
  const decided = new Set(Object.keys(own));
  const fromProfiles = profiles.map((profile) => {
    const entries = Object.entries(ownSettings(profile, name)).filter(([key]) => !decided.has(key));
    for (const [key] of entries) decided.add(key);
    const link = h("a", { href: `${context.href}/profiles/${profile.name}` }, profile.name);
    const source = h("small", "", "from ", link);
    return (
      entries.length > 0 && h("div", "badges", settingBadges(Object.fromEntries(entries)), source)
    );
  });
  if (!decided.size) return null;
  return h("div", "sources", h("div", "badges", settingBadges(own)), fromProfiles);
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {string} name
 * @param {FieldSettings} settings
 */
async function saveSettings(context, thing, name, settings) {
  const before = { units: thing.units, fields: thing.fields ?? {} };
  const patch = mergePatch(before, withSettings(thing, name, settings));
  await sendJson("PATCH", context.paths.thing(thing.thing).self, patch);
  await context.refresh();
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {string} name
 */
function openDeleteDialog(context, thing, name) {
  const zone = context.domain.timezone;
  const consequence =
    "The other fields keep their values. Leave From or To empty to leave that end of the range " +
    "open. This cannot be undone.";
  const status = h("p", { role: "status" }, consequence);
  const fields = [
    status,
    rangeFields({}, zone, { required: false }),
    field(
      `Type “${name}” to go ahead`,
      input("name", "", { required: true, autocapitalize: "off" }),
    ),
  ];
  /** @param {StringMap} values */
  const deleteValues = async (values) => {
    if (values.name.trim() !== name.trim())
      throw new Error("The name does not match. Nothing was deleted.");
    const { from, to } = readRangeFields(values, zone);
    const query = { field: name, from: from ?? ALL_TIME.from, to: to ?? ALL_TIME.to };
    let count = 0;
    /** @type {string | null} */
    let cursor = null;
    do {
      const path = withQuery(context.paths.thing(thing.thing).metrics, { ...query, cursor });
      /** @type {{deleted: number, next: string | null, warnings?: string[]}} */
      const reply = await sendJson("DELETE", path);
      count += reply.deleted;
      cursor = reply.next;
      for (const warning of reply.warnings ?? []) errorToast(warning);
      setChildren(status, `Deleted ${formatCount(count, "value")} so far…`);
    } while (cursor && dialog.open);
    toast(`Deleted ${formatCount(count, "value")}.`);
    await context.refresh();
  };
  const dialog = openFormDialog(
    `Delete the values of ${name}?`,
    fields,
    "Delete them",
    deleteValues,
    "danger",
  );
}

/**
 * @param {DomainContext} context
 * @param {ThingPage} page
 */
export async function thingFieldsTab(context, { thing, latest, thingFields }) {
  const canEdit = context.canChangeThings();
  /** @type {[FieldProfile[], LatestValues]} */
  const [allProfiles, stored] = await Promise.all([
    listAll(context.paths.profiles),
    context.canChangeDomain()
      ? getJson(context.paths.thing(thing.thing).latest, { raw: true })
      : latest,
  ]);
  const profiles = allProfiles.filter((profile) => hasLabels(thing, profile.labels));
  const names = sortFields(thingFields, Object.keys({ ...latest.fields, ...thingFields.fields }));

  /** @param {{name?: string, isComputed?: boolean}} options */
  const edit = ({ name, isComputed }) => {
    const layers = name ? profiles.map((profile) => ownSettings(profile, name)) : [];
    const inherited = Object.assign({}, ...layers.reverse());
    openFieldDialog(
      { owner: thing, name, isComputed, inherited, taken: names },
      (saved, settings) => saveSettings(context, thing, saved, settings),
    );
  };
  /** @param {string} name */
  const latestCell = (name) =>
    Object.hasOwn(latest.fields, name)
      ? h("div", "brief", formatFieldValue(thingFields, name, latest.fields[name].value))
      : h("span", "muted", "No value");
  /** @param {string} name */
  const actionsCell = (name) => [
    context.canChangeDomain() &&
      Object.hasOwn(stored.fields, name) &&
      button("Delete values…", () => openDeleteDialog(context, thing, name), "small quiet"),
    button("Edit", () => edit({ name }), "small"),
  ];
  /** @type {Column<string>[]} */
  const columns = [
    ["Field", (name) => h("b", "", name)],
    ["Latest", latestCell],
    ["Settings", (name) => settingsCell(context, thing, profiles, name)],
  ];
  if (canEdit) columns.push(["", actionsCell]);
  const whenEmpty = emptyState("things", "No fields yet", "Fields appear when the thing reports.");
  const addButton = canEdit && button("Add a computed field", () => edit({ isComputed: true }));
  return [
    thingFields.warnings?.map((warning) => notice(warning, "warning")),
    card("Fields", addButton, table(columns, names, whenEmpty)),
    correctionsCard(context, thing, thingFields, names),
  ];
}
