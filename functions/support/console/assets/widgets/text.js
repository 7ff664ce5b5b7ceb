// The `text` widget: a note in plain text.

import { h } from "../lib/dom.js";

/**
 * @param {Widget} widget
 * @returns {WidgetView}
 */
export function create(widget) {
  return { element: h("p", "drawing-scroll drawing-note", widget.text), update() {} };
}
