// The `alerts` widget: the alerts that are firing, newest first.

import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge } from "../lib/ui.js";
import { thingNamer } from "./figures.js";
import { cutNote, emptyWidget, redraw, thingLink } from "./parts.js";
import { conditionText } from "./thing-status.js";

const MAX_ALERTS = 200;

/**
 * @param {Widget} _widget
 * @param {WidgetHost} host
 * @returns {WidgetView<AlertItem>}
 */
export function create(_widget, host) {
  const element = h("div", "drawing-scroll");
  /** @param {WidgetReply<AlertItem>} reply */
  function update(reply) {
    if (!reply.items.length) {
      return redraw(element, emptyWidget("check", "All is well", "No alert is firing.", "success"));
    }
    const nameOf = thingNamer(reply);
    const alerts = [...reply.items].sort((a, b) => Date.parse(b.since) - Date.parse(a.since));
    const entries = alerts.slice(0, MAX_ALERTS).map((alert) => {
      const link = thingLink(host, alert.thing, nameOf(alert.thing), alert.id);
      const since = h("small", "", relativeTime(alert.since, reply.timezone));
      return h(
        "li",
        alert.acked_at ? "warning" : "error",
        icon("danger"),
        h("div", "", link, h("small", "block", conditionText(alert, reply))),
        h("div", "drawing-aside", since, alert.acked_at && badge("Acknowledged", "warning")),
      );
    });
    redraw(element, h("ul", "drawing-alerts", entries), cutNote(entries.length, alerts.length));
  }
  return { element, update };
}
