// Runs the widgets of a definition that is not saved.

import { sendJson } from "../lib/api.js";

/**
 * @param {DomainContext} context
 * @param {Dashboard} dashboard
 * @param {Widget} widget It is sent alone, so that a mistake in another widget does not fail it.
 * @param {AbortSignal} [signal]
 * @returns {Promise<WidgetReply>}
 */
export function fetchPreview({ paths }, dashboard, widget, signal) {
  const body = { dashboard: { ...dashboard, widgets: [widget] }, widget: widget.id };
  return sendJson("POST", paths.widgetPreview, body, {}, signal);
}

/**
 * The source of tiles that are read once, and whose links and controls do nothing.
 * @param {DomainContext} context
 * @param {() => Dashboard} current
 * @param {import("./tile.js").TileSource["onSettled"]} onSettled
 * @returns {import("./tile.js").TileSource}
 */
export const previewSource = (context, current, onSettled = () => {}) => ({
  fetch: (widget, signal) => fetchPreview(context, current(), widget, signal),
  period: null,
  host: { thingHref: () => null, setDesired: null },
  onSettled,
});
