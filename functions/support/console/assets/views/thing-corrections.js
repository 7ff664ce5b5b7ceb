// A thing's calibrations and meter replacements.

import { serverNow } from "../lib/api.js";
import { openConfirmDialog, openFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { changeThing } from "../lib/edits.js";
import { distinctFieldLabels, settingsOf } from "../lib/fields.js";
import { formatDateTime } from "../lib/format.js";
import { field, input, parseNumber, select } from "../lib/forms.js";
import { formatNumberInput } from "../lib/numbers.js";
import { table } from "../lib/tables.js";
import { readTime, timeField } from "../lib/time-range.js";
import { button, card, emptyState } from "../lib/ui.js";

/** @param {Correction} correction */
const timeOf = ({ from, at }) => Date.parse(from ?? at ?? "");

/** @param {Correction} calibration */
const isNeutral = ({ scale = 1, offset = 0 }) => scale === 1 && offset === 0;

/**
 * The calibrations that end each of the thing's calibrations that is in force at `time`. One that
 * starts exactly then is kept.
 * @param {Thing} thing
 * @param {string} time
 * @param {string} note
 * @returns {Correction[]}
 */
export function endingCalibrations(thing, time, note) {
  const instant = Date.parse(time);
  const started = (thing.corrections ?? []).filter(
    (entry) => entry.from && timeOf(entry) <= instant,
  );
  started.sort((a, b) => timeOf(a) - timeOf(b));
  const inForce = [...new Map(started.map((entry) => [entry.field, entry])).values()];
  const ending = inForce.filter((entry) => !isNeutral(entry) && timeOf(entry) < instant);
  return ending.map((entry) => ({ field: entry.field, from: time, scale: 1, offset: 0, note }));
}

/** @param {Correction} correction */
function describe(correction) {
  const { at, scale = 1, offset = 0 } = correction;
  if (at) {
    const removed = formatNumberInput(correction.old);
    const installed = formatNumberInput(correction.new);
    return `Meter replaced: the old one showed ${removed}, and the new one ${installed}`;
  }
  if (isNeutral(correction)) return "No calibration";
  const times = scale === 1 ? "" : ` × ${formatNumberInput(scale)}`;
  const plus = offset ? ` ${offset < 0 ? "−" : "+"} ${formatNumberInput(Math.abs(offset))}` : "";
  return `Calibration: value${times}${plus}`;
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {(current: Correction[]) => Correction[]} change
 */
async function saveCorrections(context, thing, change) {
  await changeThing(context, thing, ({ corrections = [] }) => ({
    corrections: change(corrections),
  }));
  await context.refresh();
}

/**
 * One kind of correction: its dialog's title and inputs, and how to read them.
 * @typedef {{title: string, inputs: Child, read(values: StringMap): Omit<Correction, "field">}} Kind
 */

/**
 * @param {string} zone
 * @returns {Kind}
 */
const calibration = (zone) => ({
  title: "Add a calibration",
  inputs: [
    timeField("From", "time", serverNow(), zone),
    h(
      "div",
      "columns narrow",
      field("Multiply by", input("scale", "1", { required: true })),
      field("Then add", input("offset", "0", { required: true })),
    ),
    h("small", "", "It holds until the field's next calibration. Stored readings do not change."),
  ],
  read: (values) => ({
    from: readTime(values.time, zone),
    scale: parseNumber(values.scale, "Multiply by") ?? undefined,
    offset: parseNumber(values.offset, "Then add") ?? undefined,
  }),
});

/**
 * @param {string} zone
 * @returns {Kind}
 */
const replacement = (zone) => ({
  title: "Record a meter replacement",
  inputs: [
    timeField("Replaced at", "time", serverNow(), zone),
    h(
      "div",
      "columns narrow",
      field("The old meter showed", input("old", "", { required: true })),
      field("The new meter showed", input("new", "", { required: true })),
    ),
    h("small", "", "Use is counted up to the first number, and goes on from the second."),
  ],
  read: (values) => ({
    at: readTime(values.time, zone),
    old: parseNumber(values.old, "The old meter showed") ?? undefined,
    new: parseNumber(values.new, "The new meter showed") ?? undefined,
  }),
});

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {Kind} kind
 * @param {HTMLElement} fieldSelect
 */
function openAddDialog(context, thing, { title, inputs, read }, fieldSelect) {
  const fields = [field("Field", fieldSelect), inputs, field("Note", input("note"))];
  openFormDialog(title, fields, "Save", (values) => {
    const added = { field: values.field, ...read(values), note: values.note || undefined };
    return saveCorrections(context, thing, (current) => [...current, added]);
  });
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {Correction} removed
 */
function confirmRemove(context, thing, removed) {
  const question = {
    title: "Remove this correction?",
    consequence: `${describe(removed)}. Without it, past figures of ${removed.field} change too.`,
    submitLabel: "Remove it",
  };
  /** @param {Correction} entry */
  const isKept = ({ field: name, from, at }) =>
    name !== removed.field || from !== removed.from || at !== removed.at;
  openConfirmDialog(question, () =>
    saveCorrections(context, thing, (current) => current.filter(isKept)),
  );
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {ThingFields} thingFields
 * @param {string[]} names The thing's fields, in the order in which they are shown.
 */
export function correctionsCard(context, thing, thingFields, names) {
  const zone = context.domain.timezone;
  const labels = distinctFieldLabels(thingFields, names);
  /** @type {Column<Correction>[]} */
  const columns = [
    ["Field", (entry) => h("b", "", labels.get(entry.field) ?? entry.field)],
    ["Time", (entry) => [formatDateTime(timeOf(entry), zone), h("small", "block", zone)]],
    ["Correction", (entry) => [describe(entry), h("small", "block", entry.note)]],
  ];
  /** @param {Correction} entry */
  const removeButton = (entry) =>
    button("Remove", () => confirmRemove(context, thing, entry), "small quiet");
  if (context.canChangeThings()) columns.push(["", removeButton]);

  /**
   * @param {Kind} kind
   * @param {string} [selected]
   */
  const add = (kind, selected) =>
    openAddDialog(context, thing, kind, select("field", [...labels], selected));
  const firstCounter = names.find((name) => settingsOf(thingFields, name).counter);
  const addButtons = context.canChangeThings() &&
    names.length > 0 && [
      button("Add a calibration", () => add(calibration(zone))),
      button("Record a meter replacement", () => add(replacement(zone), firstCounter)),
    ];
  const newestFirst = [...(thing.corrections ?? [])].sort((a, b) => timeOf(b) - timeOf(a));
  const hint = "Calibrations and meter replacements correct past readings too.";
  return card(
    "Corrections",
    addButtons,
    table(columns, newestFirst, emptyState("rules", "No corrections", hint)),
  );
}
