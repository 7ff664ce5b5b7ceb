// The list of a domain's things. Searching happens in the browser, and latest values are fetched
// only for the things on the current page.

import { listAll, listFiringAlerts, withQuery } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount, formatValue, relativeTime, unitOf } from "../lib/format.js";
import { searchInput, select } from "../lib/forms.js";
import { thingHref, thingsHref } from "../lib/links.js";
import { table } from "../lib/tables.js";
import {
  badge,
  button,
  emptyState,
  errorMessage,
  labelBadges,
  notice,
  page,
  poll,
} from "../lib/ui.js";

const THINGS_PER_PAGE = 50;
const MAX_VALUES_SHOWN = 3;
const MAX_LABEL_OPTIONS = 200;
const POLL_SECONDS = 20;
const DEBOUNCE_MS = 150;

/**
 * @param {Thing} thing
 * @param {LatestValues | undefined} latest
 */
function latestValuesCell(thing, latest) {
  if (!latest) return h("span", "pending");
  const fields = Object.entries(latest.fields);
  if (!fields.length) return h("span", "muted", "No readings");
  const shown = fields.slice(0, MAX_VALUES_SHOWN).map(([name, { value }]) => {
    const text = formatValue(value, unitOf(thing, name));
    return h("span", "value", h("small", "", name), h("b", "", text));
  });
  const hiddenCount = fields.length - shown.length;
  return h("div", "values", shown, hiddenCount > 0 && h("small", "", `+${hiddenCount}`));
}

/**
 * @param {Thing} thing
 * @param {Alert[]} alerts
 */
function statusBadges(thing, alerts) {
  if (thing.disabled) return badge("Disabled", "warning");
  if (!alerts.length) return badge("No alert", "success");
  return alerts.map((alert) => badge(alert.condition, "error"));
}

/**
 * @param {string} name
 * @param {number} count
 */
function countTile(name, count, className = "tile") {
  return h("div", className, h("small", "", name), h("b", "", count.toLocaleString()));
}

/**
 * The most common labels as `key:value`, in alphabetical order.
 * @param {Thing[]} things
 */
function commonLabels(things) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const pair of things.flatMap((thing) => Object.entries(thing.labels))) {
    const label = pair.join(":");
    counts.set(label, (counts.get(label) ?? 0) + 1);
  }
  const mostCommon = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MAX_LABEL_OPTIONS);
  return mostCommon.map(([label]) => label).sort();
}

/** @param {Alert[]} alerts */
function groupByThing(alerts) {
  /** @type {Map<string, Alert[]>} */
  const groups = new Map();
  for (const alert of alerts) groups.set(alert.thing, [...(groups.get(alert.thing) ?? []), alert]);
  return groups;
}

/** @param {Thing} thing */
const searchText = (thing) =>
  [thing.thing, thing.name, ...Object.values(thing.labels)].join(" ").toLowerCase();

/** The table of things, with its totals, filters and pagination. */
class ThingList {
  /** @type {Map<string, LatestValues>} */
  latestByThing = new Map();
  /** The number of matching things before the current page. */
  offset = 0;
  debounceTimer = 0;
  totals = h("div", "tiles");
  messages = h("div", "messages");
  results = h("div");

  /**
   * @param {DomainContext} context
   * @param {Thing[]} things
   * @param {Alert[]} alerts
   */
  constructor(context, things, alerts) {
    const { params } = context;
    const collator = new Intl.Collator(undefined, { numeric: true });
    this.context = context;
    this.things = things.sort((a, b) => collator.compare(a.name ?? a.thing, b.name ?? b.thing));
    this.alerts = alerts;
    this.searchTexts = new Map(things.map((thing) => [thing, searchText(thing)]));
    const onFilterChange = () => this.showPageAt(0);
    this.search = searchInput("Search things", params.get("q"), onFilterChange);
    const labels = new Set([...commonLabels(things), ...params.getAll("label")]);
    this.labelFilter = select("label", [["", "All labels"], ...labels], params.get("label"), {
      "aria-label": "Label",
      onchange: onFilterChange,
    });
  }

  /**
   * The things that pass the search and the label filter. Things with a firing alert come first.
   */
  matchingThings() {
    const terms = this.search.value.toLowerCase().split(" ");
    const label = this.labelFilter.value;
    const [key, value] = label.split(/:(.*)/s);
    const matches = this.things
      .filter((thing) => !label || thing.labels[key] === value)
      .filter((thing) => terms.every((term) => this.searchTexts.get(thing)?.includes(term)));
    const firing = new Set(this.alerts.map((alert) => alert.thing));
    return matches.sort((a, b) => Number(firing.has(b.thing)) - Number(firing.has(a.thing)));
  }

  /** @param {Thing[]} matches */
  currentPage(matches) {
    return matches.slice(this.offset, this.offset + THINGS_PER_PAGE);
  }

  /** @returns {Column<Thing>[]} */
  columns() {
    const { domain, timezone } = this.context.domain;
    const alertsByThing = groupByThing(this.alerts);
    /** @param {Thing} thing */
    const nameCell = ({ thing, name }) => [
      h("a", { class: "row-link", href: thingHref(domain, thing) }, name ?? thing),
      name && h("small", "block", thing),
    ];
    /** @param {Thing} thing */
    const statusCell = (thing) =>
      h("div", "badges", statusBadges(thing, alertsByThing.get(thing.thing) ?? []));
    /** @param {Thing} thing */
    const lastSeenCell = ({ thing }) => {
      const latest = this.latestByThing.get(thing);
      return latest && relativeTime(latest.last_seen, timezone);
    };
    return [
      ["Thing", nameCell],
      ["Status", statusCell],
      ["Latest", (thing) => latestValuesCell(thing, this.latestByThing.get(thing.thing))],
      ["Labels", (thing) => h("div", "badges", labelBadges(thing.labels))],
      ["Last seen", lastSeenCell],
    ];
  }

  /** @param {number} matchCount */
  pagination(matchCount) {
    const { offset } = this;
    const end = Math.min(offset + THINGS_PER_PAGE, matchCount);
    const position = `${offset + 1}–${end} of ${formatCount(matchCount, "thing")}`;
    const buttons = [
      offset > 0 && button("Previous", () => this.showPageAt(offset - THINGS_PER_PAGE)),
      end < matchCount && button("Next", () => this.showPageAt(end)),
    ];
    return h("div", "card-foot", h("span", "muted", position), h("div", "actions", buttons));
  }

  /** Renders the table. The keyboard focus moves to the new link or button with the same text. */
  renderTable() {
    const { results } = this;
    const { activeElement } = document;
    const focusedText = results.contains(activeElement) ? activeElement?.textContent : null;
    const matches = this.matchingThings();
    const whenEmpty = emptyState("things", "Nothing matches", "Try fewer words, or another label.");
    setChildren(
      results,
      table(this.columns(), this.currentPage(matches), whenEmpty),
      matches.length > THINGS_PER_PAGE && this.pagination(matches.length),
    );
    const controls = [...results.querySelectorAll("a"), ...results.querySelectorAll("button")];
    controls.find((control) => control.textContent === focusedText)?.focus({ preventScroll: true });
  }

  renderTotals() {
    setChildren(
      this.totals,
      countTile("Things", this.things.length),
      countTile("Firing", this.alerts.length, this.alerts.length ? "tile error" : "tile"),
      countTile("Disabled", this.things.filter((thing) => thing.disabled).length),
    );
  }

  /** Renders the list, fetches the latest values of the current page, and renders them too. */
  async update() {
    this.renderTotals();
    this.renderTable();
    const things = this.currentPage(this.matchingThings()).map(({ thing }) => thing);
    try {
      /** @type {LatestValues[]} */
      const fetched = things.length
        ? await listAll(this.context.paths.latest, { things: things.join(",") })
        : [];
      for (const latest of fetched) this.latestByThing.set(latest.thing, latest);
      setChildren(this.messages);
      this.renderTable();
    } catch (error) {
      const text = `The latest values could not be refreshed. ${errorMessage(error)}`;
      setChildren(this.messages, notice(text, "error"));
    }
  }

  /**
   * Shows a page at once. The URL and the latest values follow when the user pauses.
   * @param {number} offset
   */
  showPageAt(offset) {
    this.offset = offset;
    this.renderTable();
    clearTimeout(this.debounceTimer);
    this.debounceTimer = setTimeout(() => {
      if (this.context.signal.aborted) return;
      const filters = { q: this.search.value, label: this.labelFilter.value };
      history.replaceState(null, "", withQuery(thingsHref(this.context.domain.domain), filters));
      this.update();
    }, DEBOUNCE_MS);
  }

  async refresh() {
    this.alerts = await listFiringAlerts(this.context).catch(() => this.alerts);
    await this.update();
  }
}

/** @param {DomainContext} context */
function editorActions(context) {
  const upload = async () => (await import("./upload.js")).openUploadDialog(context);
  const add = async () => (await import("./add-thing.js")).openAddThingDialog(context);
  return [button("Upload CSV", upload), button("Add a thing", add, "primary")];
}

/** @param {DomainContext} context */
function noThings(context) {
  const hint = context.can("editor")
    ? "Add a thing to get its key, or upload a file of readings."
    : "An editor of this domain can add things.";
  return h("div", "card", emptyState("things", "No things yet", hint));
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {[Thing[], Alert[]]} */
  const [things, alerts] = await Promise.all([
    listAll(context.paths.things),
    listFiringAlerts(context),
  ]);
  const actions = context.can("editor") && editorActions(context);
  if (!things.length) return page("Things", null, actions, noThings(context));
  const list = new ThingList(context, things, alerts);
  list.update();
  poll(context.signal, POLL_SECONDS, () => list.refresh());
  const suspendedText = "This domain is suspended. It accepts no readings and raises no alerts.";
  return page(
    "Things",
    null,
    actions,
    context.domain.suspended && notice(suspendedText, "warning"),
    list.totals,
    list.messages,
    h("div", "card", h("div", "toolbar", list.search, list.labelFilter), list.results),
  );
}
