// The dialog that edits the display names, labels and locations of many things in one table.

import { sendJson } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { formatLocation, LOCATION_EXAMPLE, parseLocation } from "../lib/location.js";
import { commonLabelKeys, labelOf } from "../lib/things.js";
import { button, notice, toast } from "../lib/ui.js";

const MAX_THINGS = 500;
/** Further labels get their column when the user asks for it. */
const FIRST_LABEL_COLUMNS = 6;
const MAX_VALUE_LENGTH = 256;

/**
 * What a column edits. `label` is a label's key. The other columns have a `property`.
 * @typedef {object} ColumnSubject
 * @property {string} heading
 * @property {string} [label]
 * @property {"name" | "location"} [property]
 * @property {string} [placeholder]
 * @property {(thing: Thing) => string | null} read
 */
/**
 * A column of inputs, one for each thing.
 * @typedef {ColumnSubject & {inputs: HTMLInputElement[], original: string[]}} EditColumn
 */

/** @type {ColumnSubject} */
const NAME_COLUMN = { heading: "Display name", property: "name", read: (thing) => thing.name };
/** @type {ColumnSubject} */
const LOCATION_COLUMN = {
  heading: "Location",
  property: "location",
  placeholder: LOCATION_EXAMPLE,
  read: (thing) => formatLocation(thing.location),
};
/** @type {(label: string) => ColumnSubject} */
const labelColumn = (label) => ({ heading: label, label, read: (thing) => labelOf(thing, label) });

class EditTable {
  /** @type {EditColumn[]} */
  columns = [];
  headings = h("tr", "", h("th", { scope: "col" }, "Thing"));
  messages = h("div", "messages");
  fillRow = h("tr", "fill-row", h("th", { scope: "row" }, "Set for all"));

  /** @param {Thing[]} things */
  constructor(things) {
    this.things = things;
    this.rows = things.map(({ thing }) => h("tr", "", h("th", { scope: "row" }, thing)));
    const head = h("thead", "", this.headings, this.fillRow);
    this.element = h("div", "grid-table editable", h("table", "", head, h("tbody", "", this.rows)));
    this.addColumn(NAME_COLUMN);
    for (const key of commonLabelKeys(things, FIRST_LABEL_COLUMNS))
      this.addColumn(labelColumn(key));
    if (things.some((thing) => thing.location)) this.addColumn(LOCATION_COLUMN);
  }

  /** @param {ColumnSubject} subject */
  addColumn(subject) {
    const { heading, placeholder } = subject;
    const position = this.columns.length;
    /** @type {HTMLInputElement[]} */
    const inputs = this.things.map((thing, row) =>
      h("input", {
        value: subject.read(thing),
        maxlength: MAX_VALUE_LENGTH,
        "aria-label": `${heading} of ${thing.thing}`,
        onpaste: (/** @type {ClipboardEvent} */ event) => this.paste(event, row, position),
        onkeydown: (/** @type {KeyboardEvent} */ event) => moveDown(event, inputs[row + 1]),
      }),
    );
    const fill = h("input", {
      maxlength: MAX_VALUE_LENGTH,
      placeholder,
      "aria-label": `${heading} of all`,
    });
    // An input drops line breaks, so edits are found by comparing with what it first held.
    const original = inputs.map((input) => input.value);
    let beforeFill = original;
    fill.addEventListener("keydown", (event) => moveDown(event, inputs[0]));
    fill.addEventListener("focus", () => {
      if (!fill.value) beforeFill = inputs.map((input) => input.value);
    });
    fill.addEventListener("input", () => {
      for (const [row, input] of inputs.entries()) input.value = fill.value || beforeFill[row];
    });
    const empty = () => {
      for (const input of [fill, ...inputs]) input.value = "";
    };
    const emptyButton = button("Empty", empty, "small quiet");
    emptyButton.ariaLabel = `Empty ${heading}`;
    this.headings.append(h("th", { scope: "col" }, heading));
    this.fillRow.append(h("td", "", h("div", "fill", fill, emptyButton)));
    for (const [row, input] of inputs.entries()) this.rows[row].append(h("td", "", input));
    const column = { ...subject, inputs, original };
    this.columns.push(column);
    return column;
  }

  /** @param {ColumnSubject} subject */
  showColumn(subject) {
    const present = this.columns.find(
      ({ label, property }) => label === subject.label && property === subject.property,
    );
    (present ?? this.addColumn(subject)).inputs[0].focus();
  }

  /**
   * Spreads cells that were copied from a spreadsheet down and to the right.
   * @param {ClipboardEvent} event
   * @param {number} firstRow
   * @param {number} firstColumn
   */
  paste(event, firstRow, firstColumn) {
    const text = event.clipboardData?.getData("text/plain").replace(/\r?\n$/, "") ?? "";
    if (!/[\t\n]/.test(text)) return;
    event.preventDefault();
    const block = text.split(/\r?\n/).map((line) => line.split("\t"));
    const fits =
      firstRow + block.length <= this.things.length &&
      block.every((cells) => firstColumn + cells.length <= this.columns.length);
    const refusal =
      "Nothing was pasted, because the copied cells do not fit in the table from here.";
    setChildren(this.messages, !fits && notice(refusal, "error"));
    if (!fits) return;
    for (const [row, cells] of block.entries()) {
      for (const [column, cell] of cells.entries()) {
        this.columns[firstColumn + column].inputs[firstRow + row].value = cell;
      }
    }
  }

  /** A merge patch for each edited thing. It has only the edited cells. */
  patches() {
    return this.things.flatMap(({ thing }, row) => {
      const edited = this.columns.filter(
        ({ inputs, original }) => inputs[row].value !== original[row],
      );
      if (!edited.length) return [];
      /** @type {JsonObject} */
      const patch = { thing };
      const labels = new Map();
      for (const { label, property, inputs } of edited) {
        const text = inputs[row].value.trim();
        if (property === "location") patch.location = parseLocation(text, `Location of ${thing}`);
        else if (property === "name") patch.name = text || null;
        else labels.set(label, text || null);
      }
      if (labels.size) patch.labels = Object.fromEntries(labels);
      return patch;
    });
  }
}

/**
 * Makes Enter go to the next row, as in a spreadsheet, and not submit the form.
 * @param {KeyboardEvent} event
 * @param {HTMLInputElement | undefined} next
 */
function moveDown(event, next) {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  next?.focus();
}

/** @param {EditTable} table */
function addColumnControls(table) {
  const key = h("input", { "aria-label": "New label", placeholder: "Such as site" });
  const add = button("Add a label", () => {
    const text = key.value.trim();
    key.setCustomValidity(
      /^[^:]{1,128}$/u.test(text) ? "" : "A label's key has 1 to 128 characters, and no colon.",
    );
    if (!key.reportValidity()) return;
    key.value = "";
    table.showColumn(labelColumn(text));
  });
  // A refusal that stayed would also keep the whole form from being saved.
  for (const type of ["input", "blur"]) key.addEventListener(type, () => key.setCustomValidity(""));
  key.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add.click();
  });
  const locations = button("Set locations", () => table.showColumn(LOCATION_COLUMN));
  return h("div", "toolbar unpadded", key, add, locations);
}

/**
 * @param {DomainContext} context
 * @param {Thing[]} things
 */
export function openBulkEdit(context, things) {
  if (things.length > MAX_THINGS) {
    throw new Error(`Select at most ${MAX_THINGS} things to edit them in one table.`);
  }
  const table = new EditTable(things);
  const hint = "An empty cell removes what was in it. You can paste from a spreadsheet.";
  const fields = [h("p", "muted", hint), table.element, table.messages, addColumnControls(table)];
  const title = `Edit ${formatCount(things.length, "thing")}`;
  const dialog = openFormDialog(title, fields, "Save", async () => {
    const patches = table.patches();
    if (!patches.length) return;
    await sendJson("PATCH", context.paths.things, patches);
    await context.refresh();
    toast(`Saved ${formatCount(patches.length, "thing")}.`);
  });
  dialog.classList.add("widest");
}
