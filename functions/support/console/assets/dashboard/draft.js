// The definition that the editor is changing, with its undo history.

import { closeGaps, firstFreePlace, inReadingOrder, layoutsOf, placeOf } from "./layout.js";
import { nameFromTitle, unusedName } from "./saved.js";

export class Draft {
  /** @type {Dashboard[]} */
  earlier = [];
  /** @type {Dashboard[]} */
  undone = [];

  /**
   * @param {Dashboard} saved
   * @param {string | null} etag The version of `saved`.
   */
  constructor(saved, etag) {
    this.saved = saved;
    this.etag = etag;
    this.current = saved;
  }

  get isChanged() {
    return JSON.stringify(this.current) !== JSON.stringify(this.saved);
  }

  /**
   * Takes a new definition. Every widget gets its place, and the widgets come in reading order.
   * @param {Dashboard} dashboard
   */
  set(dashboard, layouts = layoutsOf(dashboard.widgets)) {
    const widgets = inReadingOrder(layouts).flatMap(([id, layout]) =>
      dashboard.widgets.filter((widget) => widget.id === id).map((each) => ({ ...each, layout })),
    );
    const changed = { ...dashboard, widgets };
    if (JSON.stringify(changed) === JSON.stringify(this.current)) return;
    this.earlier.push(this.current);
    this.undone = [];
    this.current = changed;
  }

  undo() {
    this.move(this.earlier, this.undone);
  }

  redo() {
    this.move(this.undone, this.earlier);
  }

  /**
   * @param {Dashboard[]} from
   * @param {Dashboard[]} to
   */
  move(from, to) {
    const dashboard = from.pop();
    if (!dashboard) return;
    to.push(this.current);
    this.current = dashboard;
  }

  /** @param {Pick<Widget, "title" | "kind">} widget */
  newId({ title, kind }) {
    const taken = this.current.widgets.map(({ id }) => id);
    return unusedName(nameFromTitle(title) ?? kind, taken);
  }

  /**
   * @param {Widget} widget
   * @returns {string} The copy's ID.
   */
  duplicate(widget) {
    const { widgets } = this.current;
    const layouts = layoutsOf(widgets);
    const id = this.newId(widget);
    layouts.set(id, firstFreePlace(placeOf(layouts, widget.id), [...layouts.values()]));
    this.set({ ...this.current, widgets: [...widgets, { ...widget, id }] }, layouts);
    return id;
  }

  /** @param {string} id */
  remove(id) {
    const layouts = layoutsOf(this.current.widgets);
    layouts.delete(id);
    this.set(this.current, closeGaps(layouts));
  }
}
