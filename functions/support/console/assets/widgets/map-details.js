// The card that describes the things of a map's selected marker.

import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { limitClass } from "./figures.js";
import { cutNote, thingLink } from "./parts.js";
import { conditionText, statusBadge } from "./thing-status.js";

const MAX_THINGS = 50;

/**
 * @param {import("./map-markers.js").Place[]} places
 * @param {import("./figures.js").FigureColumn[]} columns
 * @param {WidgetReply} reply
 * @param {WidgetHost} host
 */
export function placeDetails(places, columns, reply, host) {
  const zone = reply.timezone;
  const sections = places.slice(0, MAX_THINGS).map(({ item, name, row }) => {
    const { latitude, longitude, timestamp } = item.position;
    const values = row.figures.map(
      (figure, index) =>
        figure && [
          h("dt", "", columns[index].name),
          h("dd", `drawing-limited ${limitClass(figure.limit)}`, figure.text),
        ],
    );
    return h(
      "section",
      "",
      h(
        "div",
        "badges",
        thingLink(host, item.thing, name),
        item.status && statusBadge(item.status),
      ),
      item.alerts?.map((alert) => h("p", "drawing-limited error", conditionText(alert, reply))),
      h(
        "dl",
        "",
        values,
        item.last_seen && [
          h("dt", "", "Last seen"),
          h("dd", "", relativeTime(item.last_seen, zone)),
        ],
        timestamp &&
          timestamp !== item.last_seen && [
            h("dt", "", "Located"),
            h("dd", "", relativeTime(timestamp, zone)),
          ],
      ),
      h("small", "", `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`),
    );
  });
  return [sections, cutNote(sections.length, places.length)];
}
