// A domain's profiles, which give units and field settings to all things with certain labels.

import { getJson, listAll, sendJson } from "../lib/api.js";
import { openConfirmDialog, openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { changeResource } from "../lib/edits.js";
import { distinctThingNames, hasLabels, sortFields } from "../lib/fields.js";
import { formatCount } from "../lib/format.js";
import {
  field,
  formatPairs,
  input,
  NAME_HINT,
  NAME_PROPS,
  parsePairs,
  textarea,
} from "../lib/forms.js";
import { thingHref } from "../lib/links.js";
import { itemPath } from "../lib/paths.js";
import { table } from "../lib/tables.js";
import { button, card, emptyState, errorToast, labelBadges, page } from "../lib/ui.js";
import {
  configuredFields,
  openFieldDialog,
  ownSettings,
  settingBadges,
  withSettings,
} from "./field-settings.js";

const MAX_WARNINGS_SHOWN = 3;
/** A profile's page lists the fields that this many of its things report. */
const SAMPLED_THINGS = 20;

/**
 * @param {Thing[]} things
 * @param {StringMap} labels
 */
const coveredThings = (things, labels) => things.filter((thing) => hasLabels(thing, labels));

/** @param {FieldProfile} profile */
const coverageBadges = ({ labels }) =>
  h("div", "badges", Object.keys(labels).length ? labelBadges(labels) : "Every thing");

/**
 * @param {DomainContext} context
 * @param {string} name
 */
const profileHref = (context, name) => `${context.href}/profiles/${name}`;

/**
 * The input for a profile's labels. It counts the covered things while the user types.
 * @param {Thing[]} things
 * @param {StringMap} labels
 */
function labelsField(things, labels) {
  const control = textarea("labels", formatPairs(labels), 2);
  const count = h("p", { role: "status" });
  const update = () => {
    try {
      const covered = coveredThings(things, parsePairs(control.value, labels));
      setChildren(count, `This covers ${formatCount(covered.length, "thing")}.`);
    } catch {
      setChildren(count, "A line is not complete yet.");
    }
  };
  control.addEventListener("input", update);
  update();
  const hint =
    "One “key: value” per line. A thing needs all of them. Leave it empty to cover every thing.";
  return [field("Labels", control, hint), count];
}

/**
 * @param {DomainContext} context
 * @param {FieldProfile} profile
 * @param {(current: FieldProfile) => JsonObject} change Returns the properties to replace.
 */
async function changeProfile(context, profile, change) {
  /** @param {FieldProfile} current */
  const makeBody = (current) => {
    const { labels, units, fields } = current;
    return { labels, units, fields, ...change(current) };
  };
  const saved = await changeResource(
    "PUT",
    itemPath(context.paths.profiles, profile.name),
    makeBody,
  );
  for (const warning of saved.warnings?.slice(0, MAX_WARNINGS_SHOWN) ?? []) errorToast(warning);
  await context.refresh();
}

/**
 * @param {DomainContext} context
 * @param {Thing[]} things
 */
function openCreateDialog(context, things) {
  const nameInput = input("name", "", { ...NAME_PROPS, placeholder: "electricity" });
  const fields = [field("Name", nameInput, NAME_HINT), labelsField(things, {})];
  openFormDialog("Add a profile", fields, "Add", async ({ name, labels }) => {
    /** @type {FieldProfile[]} */
    const profiles = await listAll(context.paths.profiles);
    if (profiles.some((profile) => profile.name === name)) {
      throw new Error("A profile with this name already exists.");
    }
    await sendJson("PUT", itemPath(context.paths.profiles, name), { labels: parsePairs(labels) });
    location.assign(profileHref(context, name));
  });
}

/**
 * @param {DomainContext} context
 * @param {FieldProfile} profile
 * @param {Thing[]} things
 */
function openLabelsDialog(context, profile, things) {
  openFormDialog("Change the labels", labelsField(things, profile.labels), "Save", ({ labels }) =>
    changeProfile(context, profile, () => ({ labels: parsePairs(labels, profile.labels) })),
  );
}

/**
 * @param {DomainContext} context
 * @param {FieldProfile} profile
 * @param {Thing[]} covered
 */
function confirmDelete(context, { name }, covered) {
  const question = {
    title: `Delete the profile ${name}?`,
    consequence:
      `Its units, settings and computed fields no longer apply to ${formatCount(covered.length, "thing")}. ` +
      "No reading is deleted.",
    submitLabel: "Delete it",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", itemPath(context.paths.profiles, name));
    location.assign(`${context.href}/profiles`);
  });
}

/**
 * The fields that the first of these things report.
 * @param {DomainContext} context
 * @param {Thing[]} covered
 */
async function reportedFields(context, covered) {
  if (!covered.length) return [];
  const things = covered.slice(0, SAMPLED_THINGS).map(({ thing }) => thing);
  /** @type {LatestValues[]} */
  const latest = await listAll(context.paths.latest, { things, raw: true });
  return latest.flatMap(({ fields }) => Object.keys(fields));
}

/**
 * @param {DomainContext} context
 * @param {FieldProfile} profile
 * @param {Thing[]} covered
 */
async function fieldsCard(context, profile, covered) {
  const canEdit = context.canChangeDomain();
  const reported = canEdit ? await reportedFields(context, covered) : [];
  const known = [...new Set([...configuredFields(profile), ...reported])].sort();
  const names = sortFields({ thing: "", name: null, fields: profile.fields }, known);
  /** @param {{name?: string, isComputed?: boolean}} options */
  const edit = (options) =>
    openFieldDialog({ owner: profile, taken: names, ...options }, (name, settings) =>
      changeProfile(context, profile, (current) => withSettings(current, name, settings)),
    );
  /** @param {string} name */
  const clear = (name) => {
    const question = {
      title: `Clear the settings of ${name}?`,
      consequence: `This changes how ${formatCount(covered.length, "thing")} show and compute the field.`,
      submitLabel: "Clear them",
    };
    openConfirmDialog(question, () =>
      changeProfile(context, profile, (current) => withSettings(current, name, {})),
    );
  };
  /** @param {string} name */
  const actionsCell = (name) => [
    configuredFields(profile).includes(name) && button("Clear", () => clear(name), "small quiet"),
    button("Edit", () => edit({ name }), "small"),
  ];
  /** @type {Column<string>[]} */
  const columns = [
    ["Field", (name) => h("b", "", name)],
    ["Settings", (name) => h("div", "badges", settingBadges(ownSettings(profile, name)))],
  ];
  if (canEdit) columns.push(["", actionsCell]);
  const addButtons = canEdit && [
    button("Add a field", () => edit({})),
    button("Add a computed field", () => edit({ isComputed: true })),
  ];
  const whenEmpty = emptyState("profiles", "No fields yet", "This profile has no settings.");
  return card("Fields", addButtons, table(columns, names, whenEmpty));
}

/**
 * @param {DomainContext} context
 * @param {Thing[]} covered
 */
function thingsCard(context, covered) {
  const links = [...distinctThingNames(covered)].map(([thing, name]) =>
    h("a", { href: thingHref(context.domain.domain, thing) }, name),
  );
  const body = links.length ? links : h("p", "muted", "No thing has all of the profile's labels.");
  return card(
    `Covers ${formatCount(covered.length, "thing")}`,
    null,
    h("div", "card-body links", body),
  );
}

/**
 * @param {DomainContext} context
 * @param {string} name
 */
async function profilePage(context, name) {
  /** @type {[FieldProfile, Thing[]]} */
  const [profile, things] = await Promise.all([
    getJson(itemPath(context.paths.profiles, encodeURIComponent(name))),
    listAll(context.paths.things),
  ]);
  const covered = coveredThings(things, profile.labels);
  const actions = context.canChangeDomain() && [
    button("Change the labels", () => openLabelsDialog(context, profile, things)),
    button("Delete…", () => confirmDelete(context, profile, covered)),
  ];
  return page(
    `Profile ${profile.name}`,
    coverageBadges(profile),
    actions,
    await fieldsCard(context, profile, covered),
    thingsCard(context, covered),
  );
}

/** @param {DomainContext} context */
async function listPage(context) {
  /** @type {[FieldProfile[], Thing[]]} */
  const [profiles, things] = await Promise.all([
    listAll(context.paths.profiles),
    listAll(context.paths.things),
  ]);
  /** @type {Column<FieldProfile>[]} */
  const columns = [
    [
      "Profile",
      ({ name }) => h("a", { class: "row-link", href: profileHref(context, name) }, name),
    ],
    ["Labels", coverageBadges],
    ["Covers", ({ labels }) => formatCount(coveredThings(things, labels).length, "thing")],
    ["Fields", (profile) => h("span", "block", configuredFields(profile).join(", "))],
  ];
  const hint = "A profile can set up all electricity meters at once, for example.";
  return page(
    "Profiles",
    "Units and field settings for all things with certain labels. A thing's own setting wins, then the first profile.",
    context.canChangeDomain() &&
      button("Add a profile", () => openCreateDialog(context, things), "primary"),
    h("div", "card", table(columns, profiles, emptyState("profiles", "No profiles yet", hint))),
  );
}

/** @param {DomainContext} context */
export function view(context) {
  const [name] = context.segments;
  return name ? profilePage(context, name) : listPage(context);
}
