// Creates the body of a dashboard's tile. Each kind's code is downloaded when it is first needed.

import { h } from "../lib/dom.js";
import { supportedZone } from "../lib/format.js";
import { loadStylesheet } from "../lib/load.js";

/**
 * @typedef {object} WidgetModule
 * @property {(widget: Widget, host: WidgetHost) => WidgetView | Promise<WidgetView>} create
 */

/** @type {Partial<Record<WidgetKind, () => Promise<WidgetModule>>>} */
const KINDS = {
  text: () => import("./text.js"),
};

/**
 * The element fills its parent, which must have a height that does not depend on its content.
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @returns {Promise<Required<WidgetView>>}
 */
export async function createWidget(widget, host) {
  const loadKind = KINDS[widget.kind];
  if (!loadKind) throw new Error(`This page cannot draw a ${widget.kind}. Reload the page.`);
  const [module] = await Promise.all([loadKind(), loadStylesheet("styles/widgets.css")]);
  const view = await module.create(widget, host);
  return {
    element: h("div", { class: "drawing", "data-kind": widget.kind }, view.element),
    update: (reply) => view.update({ ...reply, timezone: supportedZone(reply.timezone) }),
    destroy: () => view.destroy?.(),
  };
}
