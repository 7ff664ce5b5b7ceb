// The tile that shows one field's latest value on a thing's page.

import { h } from "../lib/dom.js";
import { formatWithSettings, isStale } from "../lib/fields.js";
import { relativeTime } from "../lib/format.js";
import { badge } from "../lib/ui.js";

/** A longer value gets a smaller font, so that a number fits on one line. */
const MAX_LARGE_CHARS = 12;

/**
 * @param {string} label
 * @param {LatestValues["fields"][string]} latest
 * @param {FieldSettings} settings
 * @param {string} zone
 */
export function tileContent(label, { value, timestamp }, settings, zone) {
  const text = formatWithSettings(value, settings);
  const stale = isStale(timestamp, settings);
  const classes = [text.length > MAX_LARGE_CHARS && "long", stale && "muted"];
  return [
    h("small", "", label),
    h("b", classes.filter(Boolean).join(" "), text),
    h("small", "", relativeTime(timestamp, zone), stale && [" ", badge("Stale", "warning")]),
  ];
}
