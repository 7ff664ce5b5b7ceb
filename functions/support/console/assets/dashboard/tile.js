// One tile of a dashboard: it reads its widget's data, and shows the loading, error, warning and
// stale states around the widget.

import { serverNow } from "../lib/api.js";
import { isoDate } from "../lib/calendar.js";
import { h, setChildren } from "../lib/dom.js";
import { saveFile } from "../lib/downloads.js";
import { MINUTE_MS } from "../lib/durations.js";
import { formatCount, formatDateTime, formatWarning, supportedZone } from "../lib/format.js";
import { button, iconButton, loading } from "../lib/ui.js";
import { createWidget } from "../widgets/index.js";
import { isTemporary, refreshInterval, retryInterval, statusOf } from "./intervals.js";
import { showsLatest, usesRange, widgetTitle } from "./kinds.js";
import { rangeName } from "./ranges.js";
import { plainCause } from "./refusals.js";
import { Repeater } from "./repeater.js";

/**
 * What a tile needs from its page.
 * @typedef {object} TileSource
 * @property {(widget: Widget, signal: AbortSignal) => Promise<WidgetReply>} fetch
 * @property {(() => import("./ranges.js").Period) | null} period The time that the page shows. If
 *   it is null, tiles are not refreshed.
 * @property {Omit<WidgetHost, "refresh">} host
 * @property {(tile: Tile) => void} onSettled Called after each reply and each failure.
 */

/** A rate limit is waited out in silence for this long. */
const QUIET_RATE_LIMIT_MS = 2 * MINUTE_MS;

export class Tile {
  /** @type {WidgetReply | null} */
  reply = null;
  /** @type {unknown} */
  error = null;
  failures = 0;
  failingSince = 0;
  updatedAt = 0;
  repeater = new Repeater((signal) => this.load(signal));
  body = h("div", "board-body");
  overlay = h("div", "board-overlay");
  staleMark = h("span", { class: "badge warning", hidden: true }, "Out of date");
  warnings = h("details", { class: "board-warnings", hidden: true });

  /**
   * @param {Widget} widget
   * @param {TileSource} source
   */
  constructor(widget, source) {
    const title = widgetTitle(widget);
    this.widget = widget;
    this.source = source;
    this.download = iconButton("download", `Download ${title} as CSV`, () => this.saveCsv());
    this.download.hidden = true;
    this.actions = h("div", "board-actions", this.download);
    const range = widget.range && usesRange(widget) ? rangeName(widget.range) : "";
    const ownRange = !title.toLowerCase().includes(range.toLowerCase()) && h("small", "", range);
    const isBare = widget.kind === "text" && !widget.title;
    const heading = h("h2", { title, class: isBare && "visually-hidden" }, title);
    this.head = h("header", "board-head", heading, ownRange, this.staleMark, this.actions);
    this.element = h(
      "section",
      { class: "board-tile", "aria-label": title, "data-kind": widget.kind },
      this.head,
      h("div", "board-content", this.body, this.overlay),
      this.warnings,
    );
    this.view = createWidget(widget, { ...source.host, refresh: () => this.repeater.schedule(0) });
    // `load` shows the failure.
    this.view.catch(() => {});
  }

  get zone() {
    return supportedZone(this.reply?.timezone ?? "UTC");
  }

  /** Whether the tile shows data that it has failed to refresh. */
  get isStale() {
    return !this.staleMark.hidden;
  }

  /** Reads data that answers another question than the data that is shown. */
  reload() {
    this.reply = null;
    this.failures = 0;
    this.showState("loading", loading());
    this.repeater.schedule(0);
  }

  /**
   * @param {"loading" | "ready" | "error"} state
   * @param {Child} [message]
   */
  showState(state, message) {
    this.element.dataset.state = state;
    this.staleMark.hidden = true;
    this.download.hidden = !this.reply?.items.length;
    this.showWarnings((this.reply?.warnings ?? []).map((text) => formatWarning(text, this.zone)));
    setChildren(this.overlay, message);
  }

  /** @param {string[]} texts */
  showWarnings(texts) {
    this.warnings.hidden = !texts.length;
    const list = h(
      "ul",
      "",
      texts.map((text) => h("li", "", text)),
    );
    if (list.textContent === this.warnings.lastChild?.textContent) return;
    setChildren(this.warnings, h("summary", "", formatCount(texts.length, "warning")), list);
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<number>} The wait until the next request.
   */
  async load(signal) {
    const { widget, source } = this;
    try {
      const isNote = widget.kind === "text";
      const reply = isNote ? { items: [], timezone: "UTC" } : await source.fetch(widget, signal);
      const view = await this.view;
      if (this.repeater.isSuperseded(signal)) return Infinity;
      this.showReply(view, reply);
      if (isNote || !source.period) return Infinity;
      const period = widget.range ? { range: widget.range } : source.period();
      return refreshInterval(widget, period, this.zone);
    } catch (error) {
      if (this.repeater.isSuperseded(signal)) return Infinity;
      this.showFailure(error);
      return source.period || isTemporary(error) ? retryInterval(error, this.failures) : Infinity;
    }
  }

  /**
   * @param {WidgetView} view
   * @param {WidgetReply} reply
   */
  showReply(view, reply) {
    if (!this.body.firstChild) this.body.append(view.element);
    this.reply = reply;
    this.showState("ready");
    view.update(reply);
    this.error = null;
    this.failures = 0;
    this.updatedAt = serverNow();
    this.source.onSettled(this);
  }

  /** @param {unknown} error */
  showFailure(error) {
    if (!this.failures) this.failingSince = Date.now();
    this.failures += 1;
    this.error = error;
    const isQuiet = statusOf(error) === 429 && Date.now() - this.failingSince < QUIET_RATE_LIMIT_MS;
    if (this.reply && isTemporary(error)) {
      this.staleMark.hidden &&= isQuiet;
      this.staleMark.title = `Read at ${formatDateTime(this.updatedAt, this.zone)}`;
    } else if (!isQuiet) {
      this.reply = null;
      const retry = button("Try again", () => this.reload(), "small");
      this.showState("error", h("div", "board-error", h("p", "", plainCause(error)), retry));
    }
    this.source.onSettled(this);
  }

  async saveCsv() {
    const { widget, reply } = this;
    if (!reply) return;
    const { widgetToCsv } = await import("./widget-csv.js");
    const start = reply.from && !showsLatest(widget) ? Date.parse(reply.from) : this.updatedAt;
    saveFile(widgetToCsv(widget, reply), `${widgetTitle(widget)} ${isoDate(start, this.zone)}.csv`);
  }

  destroy() {
    this.repeater.stop();
    this.element.remove();
    this.view.then(
      (view) => view.destroy(),
      () => {},
    );
  }
}
