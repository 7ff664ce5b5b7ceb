// A dashboard that keeps itself up to date, for a member or for the holder of a share link.

import { h, setChildren } from "../lib/dom.js";
import { dateFormat, formatDateTime } from "../lib/format.js";
import { itemPath } from "../lib/paths.js";
import { button, emptyState, notice, page } from "../lib/ui.js";
import { Board } from "./board.js";
import { Filters } from "./filters.js";
import { DEFINITION_INTERVAL_MS, retryInterval, statusOf } from "./intervals.js";
import { dashboardTitle } from "./kinds.js";
import { Repeater } from "./repeater.js";
import { Wall } from "./wall.js";

/**
 * How the page reads its dashboard.
 * @typedef {object} Reader
 * @property {string} path The dashboard's path in the API.
 * @property {<T>(path: string, params?: QueryParams, signal?: AbortSignal) => Promise<T>} get
 * @property {Omit<WidgetHost, "refresh">} host
 * @property {string} zone The domain's time zone, or a guess until the first reply names it.
 * @property {AbortSignal} signal
 * @property {() => unknown} onGone Called when the dashboard or the right to see it has gone.
 */

/** @param {unknown} error */
export const isGone = (error) => [401, 404].includes(statusOf(error));

export class LiveDashboard {
  failures = 0;
  repeater = new Repeater((signal) => this.checkDefinition(signal));
  updated = h("small", "board-updated");
  staleNotice = h("div", { class: "messages", role: "status" });
  empty = h("div", "card", emptyState("dashboards", "This dashboard has no widgets yet", ""));

  /**
   * @param {Dashboard} dashboard
   * @param {Reader} reader
   * @param {(live: LiveDashboard) => Child} actions
   */
  constructor(dashboard, reader, actions) {
    const { path, get, host, zone, signal } = reader;
    this.dashboard = dashboard;
    this.reader = reader;
    this.filters = new Filters(dashboard, zone, () => this.showWidgets(true));
    this.wall = new Wall(signal);
    /** @type {import("./tile.js").TileSource} */
    const source = {
      fetch: (widget, request) =>
        get(itemPath(`${path}/widgets`, widget.id), this.filters.paramsFor(widget), request),
      period: () => this.filters.period,
      host,
      onSettled: (tile) => this.onSettled(tile),
    };
    this.board = new Board(source, signal);
    const leave = button("Leave full screen", () => this.wall.leave(), "small wall-exit");
    this.filters.element.append(this.updated);
    this.element = page(
      dashboardTitle(dashboard),
      null,
      [actions(this), leave],
      this.filters.element,
      this.staleNotice,
      this.empty,
      this.board.element,
    );
    this.element.classList.add("board-page");
    // A failure is made up for by the next check of the definition.
    this.loadVariables(signal).catch(() => {});
    this.showWidgets(false);
    this.repeater.schedule(signal.aborted ? Infinity : DEFINITION_INTERVAL_MS);
    signal.addEventListener("abort", () => this.repeater.stop());
    addEventListener("online", () => this.retryFailed(), { signal });
  }

  /** @param {boolean} reloadAll */
  showWidgets(reloadAll) {
    this.empty.hidden = this.dashboard.widgets.length > 0;
    this.board.show(this.dashboard.widgets, reloadAll);
    this.showFreshness();
  }

  /** @param {AbortSignal} signal */
  async loadVariables(signal) {
    const { get, path } = this.reader;
    /** @type {{items: import("./filters.js").Variable[]}} */
    const { items } = this.dashboard.variables?.length
      ? await get(`${path}/variables`, {}, signal)
      : { items: [] };
    this.filters.setVariables(items);
  }

  /** @param {AbortSignal} signal */
  async checkDefinition(signal) {
    try {
      this.setDefinition(await this.reader.get(this.reader.path, {}, signal));
      await this.loadVariables(signal);
      this.failures = 0;
      return DEFINITION_INTERVAL_MS;
    } catch (error) {
      if (isGone(error)) this.reader.onGone();
      this.failures += 1;
      return retryInterval(error, this.failures);
    }
  }

  /** @param {Dashboard} dashboard */
  setDefinition(dashboard) {
    if (JSON.stringify(dashboard) === JSON.stringify(this.dashboard)) return;
    this.dashboard = dashboard;
    this.filters.dashboard = dashboard;
    this.filters.renderRange();
    const heading = this.element.querySelector("h1");
    if (heading) heading.textContent = dashboardTitle(dashboard);
    this.showWidgets(true);
  }

  retryFailed() {
    for (const tile of this.board.tiles.values()) {
      if (tile.error && statusOf(tile.error) === 0) tile.repeater.schedule(0);
    }
  }

  /** @param {import("./tile.js").Tile} tile */
  onSettled(tile) {
    if (tile.reply && tile.widget.kind !== "text") this.filters.zone = tile.zone;
    if (tile.reply && !tile.error) this.filters.noteReply(tile.widget, tile.reply);
    // The widget or a variable may have been removed, or the whole dashboard.
    const isRefused = isGone(tile.error) || [400, 422].includes(statusOf(tile.error));
    if (isRefused && tile.failures === 1 && !this.repeater.running) this.repeater.schedule(0);
    this.filters.renderDates();
    this.showFreshness();
  }

  showFreshness() {
    const { zone } = this.filters;
    const tiles = [...this.board.tiles.values()];
    const newest = Math.max(0, ...tiles.map((tile) => tile.updatedAt));
    const time = dateFormat(zone, { timeStyle: "short" }).format(newest);
    this.updated.textContent = newest ? `Updated ${time}` : "";
    const stale = tiles.filter((tile) => tile.isStale);
    if (!stale.length) return void setChildren(this.staleNotice);
    if (this.staleNotice.firstChild) return;
    const since = formatDateTime(Math.max(...stale.map((tile) => tile.updatedAt)), zone);
    const text = `The marked figures have not been updated since ${since}. This page keeps trying.`;
    setChildren(this.staleNotice, notice(text, "warning"));
  }
}
