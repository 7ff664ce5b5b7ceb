// The dialog that exports the readings of the selected things as one CSV file.

import { withQuery } from "../lib/api.js";
import { BUCKET_SIZES, isoDate, rangeChoiceFields, resolveRange } from "../lib/calendar.js";
import { openDialog, openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { fetchCsvPages, saveFile } from "../lib/downloads.js";
import { ExportFile } from "../lib/export-file.js";
import { formatCount, formatWarning } from "../lib/format.js";
import { checkbox, field, select } from "../lib/forms.js";
import { FUNCTIONS, needsThreshold } from "../lib/functions.js";
import { fieldChoices, loadFieldsOf, loadLatestOf, nameBatches } from "../lib/things.js";
import { toIsoRange } from "../lib/time-range.js";
import { button, notice } from "../lib/ui.js";

const ROWS_PER_REQUEST = 10_000;

/**
 * The inputs `every` and `fn`, and a checkbox for each field.
 * @param {FieldChoice[]} choices
 */
function contentFields(choices) {
  /** @type {[string, string][]} */
  const functions = [...FUNCTIONS].filter(([name]) => !needsThreshold(name));
  functions.splice(1, 0, ["mean,min,max", "Mean, lowest and highest"]);
  // The mean of a meter's readings says nothing, and neither does the use of another field.
  const hasCounter = choices.some(({ settings }) => settings.counter);
  const fn = select("fn", functions, hasCounter ? "increase" : "mean", { onchange: update });
  const functionField = field("Figure", fn);
  const every = select("every", [["", "Reading"], ...BUCKET_SIZES], "", { onchange: update });
  const boxes = choices.map(({ label }, position) => checkbox(`field-${position}`, label, false));
  function update() {
    functionField.hidden = !every.value;
    const onlyCounters = hasCounter && every.value && fn.value === "increase";
    for (const [position, { settings }] of choices.entries()) {
      // A box that the user has changed ignores this attribute.
      const isSuggested = !settings.hidden && Boolean(settings.counter || !onlyCounters);
      boxes[position].querySelector("input")?.toggleAttribute("checked", isSuggested);
    }
  }
  update();
  return [
    h("div", "columns narrow", field("One row for each", every), functionField),
    h("fieldset", "", h("legend", "", "Fields"), boxes),
  ];
}

/** @param {string[]} warnings */
function showWarnings(warnings) {
  openDialog("The file is saved, with warnings", (close) => [
    warnings.map((warning) => notice(warning, "warning")),
    h("div", "actions", button("Done", close, "primary")),
  ]);
}

/**
 * @param {DomainContext} context
 * @param {Thing[]} things
 */
export async function openExportDialog({ domain, paths, signal }, things) {
  const zone = domain.timezone;
  const names = things.map(({ thing }) => thing);
  const [latest, fieldsByThing] = await Promise.all([
    loadLatestOf(paths, names),
    loadFieldsOf(paths, names),
  ]);
  if (signal.aborted) return;
  const choices = fieldChoices(latest.values(), fieldsByThing);
  if (!choices.length) throw new Error("The selected things have no readings.");
  const status = h("p", { class: "muted", role: "status" }, `Times are in ${zone}.`);
  const inputs = [
    h("div", "columns narrow", rangeChoiceFields({})),
    contentFields(choices),
    status,
  ];

  const title = `Export ${formatCount(things.length, "thing")}`;
  const dialog = openFormDialog(title, inputs, "Download", async (values) => {
    const ticked = choices.filter((_, position) => `field-${position}` in values);
    if (!ticked.length) throw new Error("Tick at least one field.");
    const fields = ticked.map((choice) => choice.field);
    const { every, fn } = values;
    const range = resolveRange(values, zone);
    const path = withQuery(every ? paths.aggregate : paths.metrics, {
      ...toIsoRange(range),
      ...(every && { every, fn, tz: zone }),
      field: ticked.length < choices.length ? fields : [],
      by: "thing",
      format: "csv",
      limit: ROWS_PER_REQUEST,
    });
    const file = new ExportFile(fieldsByThing, fields, { zone, isAggregated: Boolean(every) });
    /** @type {Set<string>} */
    const warnings = new Set();
    for (const batch of nameBatches(names)) {
      for await (const page of fetchCsvPages(withQuery(path, { things: batch }))) {
        if (!dialog.open) return;
        file.addPage(page.csv);
        for (const warning of page.warnings) warnings.add(formatWarning(warning, zone));
        setChildren(status, `${formatCount(file.rowCount, "row")} so far…`);
      }
    }
    setChildren(status, `Times are in ${zone}.`);
    if (!file.rowCount) throw new Error("These things have no such readings in this range.");
    const days = `${isoDate(range.from, zone)}-to-${isoDate(range.to - 1, zone)}`;
    saveFile(file.toBlob(), `${domain.domain}-${days}.csv`);
    if (warnings.size) showWarnings([...warnings]);
  });
}
