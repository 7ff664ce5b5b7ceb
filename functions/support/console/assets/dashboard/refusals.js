// Explains why the server has refused a definition or a widget's query.

import { ApiError } from "../lib/api.js";
import { errorMessage } from "../lib/ui.js";

/**
 * `property` is within the widget if `widget` is set, and otherwise within the dashboard.
 * @typedef {{widget?: string, property: string, detail: string}} Refusal
 */

const DASHBOARD_PROPERTY = /^(title|range|variables|constants|widgets)\b/;

/**
 * The first refused property of a request.
 * @param {unknown} error
 */
export const inputErrorOf = (error) =>
  error instanceof ApiError ? error.inputErrors[0] : undefined;

/**
 * An error's cause as a sentence, without the API's notation and its names of properties.
 * @param {unknown} error
 */
export const plainCause = (error) =>
  (inputErrorOf(error)?.detail ?? errorMessage(error))
    .replace(/; [^;]*things of one unit.*/s, ". Choose things that have the same unit")
    .replace(/`([^`]*)`/g, "“$1”")
    .replace(/^[a-z]/, (letter) => letter.toUpperCase())
    .replace(/\.?$/, ".");

/**
 * The mistake in a definition. It is null for any other error, such as a query that reads too much.
 * @param {unknown} error
 * @param {Widget[]} widgets The widgets that were sent.
 * @returns {Refusal | null}
 */
export function parseRefusal(error, widgets) {
  const place = inputErrorOf(error)?.field?.replace(/^dashboard\./, "") ?? "";
  if (!DASHBOARD_PROPERTY.test(place)) return null;
  const detail = plainCause(error);
  const [, position, property = ""] = place.match(/^widgets\[(\d+)\]\.?(.*)/s) ?? [];
  if (!position) return { property: place, detail };
  return { widget: widgets[Number(position)]?.id, property, detail };
}
