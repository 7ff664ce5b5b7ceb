// Finds the property of a definition that the server has refused.

import { ApiError } from "../lib/api.js";

/**
 * `property` is within the widget if `widget` is set, and otherwise within the dashboard.
 * @typedef {{widget?: string, property: string, detail: string}} Refusal
 */

const DASHBOARD_PROPERTY = /^(title|range|variables|constants|widgets)\b/;

/**
 * Gives null for any other error, such as a query that reads too much.
 * @param {unknown} error
 * @param {Widget[]} widgets The widgets that were sent.
 * @returns {Refusal | null}
 */
export function parseRefusal(error, widgets) {
  const { field = "", detail = "" } = (error instanceof ApiError && error.inputErrors[0]) || {};
  const place = field.replace(/^dashboard\./, "");
  if (!DASHBOARD_PROPERTY.test(place)) return null;
  const sentence = `${detail.replace(/^[a-z]/, (letter) => letter.toUpperCase())}.`;
  const [, position, property = ""] = place.match(/^widgets\[(\d+)\]\.?(.*)/s) ?? [];
  if (!position) return { property: place, detail: sentence };
  return { widget: widgets[Number(position)]?.id, property, detail: sentence };
}
