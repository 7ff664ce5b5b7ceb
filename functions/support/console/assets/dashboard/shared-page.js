// The page of a share link. Its token stays in the address: it is never stored, and the page does
// not use the session of anyone who is signed in.

import { getJson } from "../lib/api.js";
import { applyBrand, brandHeading, windowTitle } from "../lib/brand.js";
import { h, setChildren } from "../lib/dom.js";
import { domainPaths } from "../lib/paths.js";
import { button, emptyState, errorState, loading } from "../lib/ui.js";
import { retryInterval, statusOf } from "./intervals.js";
import { dashboardTitle } from "./kinds.js";
import { isGone, LiveDashboard } from "./live.js";
import { Repeater } from "./repeater.js";
import { dashboardPath } from "./saved.js";

/** Anything else cannot be sent in a header, and is a link that was damaged on its way. */
const TOKEN = /^[\w-]+$/;

function deadLink() {
  const text =
    "It has expired, has been withdrawn, or was not copied whole. " +
    "Ask the person who sent it for a new link.";
  document.title = "This link no longer works";
  return h("div", { role: "alert" }, emptyState("keys", document.title, text));
}

/** The link's maker is no longer an admin, or the domain is suspended. Either can be undone. */
function pausedLink() {
  const text = "Ask the person who sent it. This page opens by itself once the link works again.";
  return h("div", { role: "alert" }, emptyState("keys", "This link is paused", text));
}

class SharedPage {
  failures = 0;
  header = h("header", "shared-head");
  content = h("main", "", loading());
  element = h("div", "shared-page", this.header, this.content);
  repeater = new Repeater((signal) => this.open(signal));
  lifetime = new AbortController();

  /** @param {ViewContext} context */
  constructor({ segments: [domain = "", name = "", token = ""], signal }) {
    this.paths = domainPaths(encodeURIComponent(domain).replaceAll("%3A", ":"));
    this.path = dashboardPath(this.paths, name);
    this.headers = { authorization: `Bearer ${token}` };
    signal.addEventListener("abort", () => this.stop());
    if (!TOKEN.test(token)) this.showDeadLink();
    else if (!signal.aborted) this.repeater.schedule(0);
  }

  /** @type {import("./live.js").Reader["get"]} */
  get = (path, params, signal) => getJson(path, params, signal, this.headers);

  stop() {
    this.repeater.stop();
    this.lifetime.abort();
  }

  showDeadLink() {
    this.stop();
    setChildren(this.content, deadLink());
  }

  /**
   * Keeps trying, since nobody may be at the screen to press a button.
   * @param {AbortSignal} signal
   */
  async open(signal) {
    try {
      /** @type {Dashboard} */
      const dashboard = await this.get(this.path, {}, signal);
      /** @type {Brand} */
      const brand = await this.get(this.paths.brand, {}, signal);
      if (!this.repeater.isSuperseded(signal)) this.show(dashboard, brand);
      return Infinity;
    } catch (error) {
      if (this.repeater.isSuperseded(signal)) return Infinity;
      this.failures += 1;
      const retry = () => this.repeater.schedule(0);
      if (isGone(error)) this.showDeadLink();
      else if (statusOf(error) === 403) setChildren(this.content, pausedLink());
      else if (statusOf(error) !== 429) setChildren(this.content, errorState(error, retry));
      return retryInterval(error, this.failures);
    }
  }

  /**
   * @param {Dashboard} dashboard
   * @param {Brand} brand
   */
  show(dashboard, brand) {
    /** @type {import("./live.js").Reader} */
    const reader = {
      path: this.path,
      get: this.get,
      signal: this.lifetime.signal,
      zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      onGone: () => this.showDeadLink(),
      host: { thingHref: () => null, setDesired: null },
    };
    const live = new LiveDashboard(dashboard, reader, ({ wall }) => [
      button("Print", () => print(), "small"),
      button("Full screen", () => wall.enter(), "small wide-only"),
    ]);
    applyBrand(brand);
    setChildren(this.header, brandHeading(brand));
    setChildren(this.content, live.element);
    document.title = windowTitle(dashboardTitle(dashboard));
  }
}

/** @param {ViewContext} context */
export const view = (context) => new SharedPage(context).element;
