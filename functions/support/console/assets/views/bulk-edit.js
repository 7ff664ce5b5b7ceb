// The dialog that edits the display names and the labels of many things in one table.

import { sendJson } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { commonLabelKeys, labelOf } from "../lib/things.js";
import { button, notice, toast } from "../lib/ui.js";

const MAX_THINGS = 500;
/** Further labels get their column when the user asks for it. */
const FIRST_LABEL_COLUMNS = 6;
const MAX_VALUE_LENGTH = 256;

/**
 * A column of inputs, one for each thing. `key` is a label's key, or null for the display name.
 * @typedef {{key: string | null, inputs: HTMLInputElement[], original: string[]}} EditColumn
 */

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
    for (const key of [null, ...commonLabelKeys(things, FIRST_LABEL_COLUMNS)]) this.addColumn(key);
  }

  /** @param {string | null} key */
  addColumn(key) {
    const heading = key ?? "Display name";
    const position = this.columns.length;
    /** @type {HTMLInputElement[]} */
    const inputs = this.things.map((thing, row) =>
      h("input", {
        value: key === null ? thing.name : labelOf(thing, key),
        maxlength: MAX_VALUE_LENGTH,
        "aria-label": `${heading} of ${thing.thing}`,
        onpaste: (/** @type {ClipboardEvent} */ event) => this.paste(event, row, position),
        onkeydown: (/** @type {KeyboardEvent} */ event) => moveDown(event, inputs[row + 1]),
      }),
    );
    const fill = h("input", { maxlength: MAX_VALUE_LENGTH, "aria-label": `${heading} of all` });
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
    this.columns.push({ key, inputs, original });
  }

  /** @param {string} key */
  showLabel(key) {
    if (!this.columns.some((column) => column.key === key)) this.addColumn(key);
    this.columns.find((column) => column.key === key)?.inputs[0].focus();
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
      const changes = new Map(
        edited.map(({ key, inputs }) => [key, inputs[row].value.trim() || null]),
      );
      const name = changes.get(null);
      changes.delete(null);
      return { thing, name, labels: changes.size ? Object.fromEntries(changes) : undefined };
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
function addLabelControls(table) {
  const key = h("input", { "aria-label": "New label", placeholder: "Such as site" });
  const add = button("Add a label", () => {
    const text = key.value.trim();
    key.setCustomValidity(
      /^[^:]{1,128}$/u.test(text) ? "" : "A label's key has 1 to 128 characters, and no colon.",
    );
    if (!key.reportValidity()) return;
    key.value = "";
    table.showLabel(text);
  });
  // A refusal that stayed would also keep the whole form from being saved.
  for (const type of ["input", "blur"]) key.addEventListener(type, () => key.setCustomValidity(""));
  key.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add.click();
  });
  return h("div", "toolbar unpadded", key, add);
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
  const hint = "An empty cell removes the name or the label. You can paste from a spreadsheet.";
  const fields = [h("p", "muted", hint), table.element, table.messages, addLabelControls(table)];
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
