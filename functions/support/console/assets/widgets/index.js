// Creates the body of a dashboard's tile. Each kind's code is downloaded when it is first needed.

import { h } from "../lib/dom.js";
import { supportedZone } from "../lib/format.js";
import { loadStylesheet } from "../lib/load.js";

/**
 * @typedef {object} WidgetModule
 * @property {(widget: Widget, host: WidgetHost) => WidgetView | Promise<WidgetView>} create
 */

/** @type {Record<WidgetKind, () => Promise<WidgetModule>>} */
const KINDS = {
  alerts: () => import("./alerts.js"),
  bar: () => import("./bar.js"),
  control: () => import("./control.js"),
  line: () => import("./line.js"),
  map: () => import("./map.js"),
  status: () => import("./status.js"),
  table: () => import("./table.js"),
  text: () => import("./text.js"),
  value: () => import("./value.js"),
};

/**
 * The element fills its parent, which must have a height that does not depend on its content.
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @returns {Promise<Required<WidgetView>>}
 */
export async function createWidget(widget, host) {
  const loadKind = KINDS[widget.kind];
  // A page that has been open since before an upgrade can meet a new kind.
  if (!loadKind) throw new Error(`This page cannot draw a ${widget.kind}. Reload the page.`);
  const [module] = await Promise.all([loadKind(), loadStylesheet("styles/widgets.css")]);
  const view = await module.create(widget, host);
  return {
    element: h("div", { class: "drawing", "data-kind": widget.kind }, view.element),
    update: (reply) => view.update({ ...reply, timezone: supportedZone(reply.timezone) }),
    destroy: () => view.destroy?.(),
  };
}
