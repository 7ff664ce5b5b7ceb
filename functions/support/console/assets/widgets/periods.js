// The range and the buckets of a widget's reply.

import { serverNow } from "../lib/api.js";
import { bucketEnd, partialNote, periodHeadings } from "../lib/calendar.js";
import { MINUTE_MS } from "../lib/durations.js";

/**
 * @param {WidgetReply} reply
 * @returns {TimeRange}
 */
export const rangeOf = ({ from = "", to = "" }) => ({ from: Date.parse(from), to: Date.parse(to) });

/**
 * Whether the range runs up to the time of the request, or beyond it.
 * @param {WidgetReply} reply
 */
export const reachesPresent = (reply) => rangeOf(reply).to > serverNow() - MINUTE_MS;

/**
 * The ends and names of the buckets that start at these times.
 * @param {Widget} widget
 * @param {WidgetReply} reply
 * @param {number[]} times
 */
export function readPeriods(widget, reply, times) {
  const zone = reply.timezone;
  const offset = widget.offset ?? Object.values(widget.queries ?? {})[0]?.offset;
  const buckets = { every: reply.every ?? "1s", offset };
  const starts = [...new Set(times)].sort((a, b) => a - b);
  // The present cuts the last bucket short, and not the range that ends there.
  const range = { ...rangeOf(reply), ...(reachesPresent(reply) && { to: Infinity }) };
  // A chart asks for every bucket's end on each move of the pointer, and zones are slow.
  const ends = new Map(starts.map((start) => [start, bucketEnd(start, buckets, zone)]));
  return {
    starts,
    hasOffset: Boolean(offset),
    /** @param {number} start */
    endOf: (start) => ends.get(start) ?? bucketEnd(start, buckets, zone),
    partialStarts: () =>
      new Set(starts.filter((start) => partialNote(start, buckets, range, zone))),
    headings() {
      const headings = periodHeadings(starts, buckets, range, zone);
      return new Map(starts.map((start, index) => [start, headings[index]]));
    },
  };
}
