// The things that are ticked in the list of things, and the bar with the actions on them.

import { h, setChildren } from "../lib/dom.js";
import { button } from "../lib/ui.js";

/** The selection outlasts a change of the filters, so that several searches can add to it. */
export class ThingSelection {
  /** @type {Set<string>} */
  names = new Set();
  /** @type {Thing[]} */
  matches = [];
  /**
   * The checkboxes of the rows, by the thing's name.
   * @type {Map<string, HTMLInputElement>}
   */
  boxes = new Map();
  allBox = h("input", { type: "checkbox", onchange: () => this.selectMatches() });
  allText = h("span");
  count = h("b", { role: "status" });

  /**
   * @param {DomainContext} context
   * @param {Thing[]} things
   */
  constructor(context, things) {
    const selected = () => things.filter(({ thing }) => this.names.has(thing));
    const edit = async () => (await import("./bulk-edit.js")).openBulkEdit(context, selected());
    const save = async () => (await import("./export.js")).openExportDialog(context, selected());
    this.actions = h(
      "div",
      "actions",
      this.count,
      context.canChangeDomain() && button("Edit names and labels", edit, "small"),
      button("Export", save, "small"),
      button("Clear", () => this.clear(), "small quiet"),
    );
    const selectAll = h("label", "checkbox", this.allBox, this.allText);
    this.bar = h("div", "selection-bar", selectAll, this.actions);
  }

  /**
   * Call this before the rows are rendered.
   * @param {Thing[]} matches The things that pass the filters, on all pages.
   */
  setMatches(matches) {
    this.matches = matches;
    this.boxes.clear();
    this.render();
  }

  /** @param {string} name */
  checkbox(name) {
    const box = h("input", {
      type: "checkbox",
      "aria-label": `Select ${name}`,
      checked: this.names.has(name),
    });
    box.addEventListener("change", () => this.set([name], box.checked));
    this.boxes.set(name, box);
    return box;
  }

  selectMatches() {
    const names = this.matches.map(({ thing }) => thing);
    this.set(names, this.allBox.checked);
  }

  clear() {
    this.set([...this.names], false);
    this.allBox.focus();
  }

  /**
   * @param {string[]} names
   * @param {boolean} isSelected
   */
  set(names, isSelected) {
    for (const name of names) {
      if (isSelected) this.names.add(name);
      else this.names.delete(name);
    }
    this.render();
  }

  render() {
    const { names, matches, allBox } = this;
    const selectedMatches = matches.filter(({ thing }) => names.has(thing)).length;
    allBox.disabled = !matches.length;
    allBox.checked = selectedMatches > 0 && selectedMatches === matches.length;
    allBox.indeterminate = selectedMatches > 0 && !allBox.checked;
    setChildren(this.allText, `Select all ${matches.length.toLocaleString()}`);
    const filteredOut = names.size - selectedMatches;
    const remark = filteredOut ? `, ${filteredOut.toLocaleString()} not in this list` : "";
    setChildren(this.count, `${names.size.toLocaleString()} selected${remark}`);
    this.actions.hidden = !names.size;
    for (const [name, box] of this.boxes) box.checked = names.has(name);
  }
}
