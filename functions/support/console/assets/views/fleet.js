// The list of a domain's things. Searching happens in the browser, and latest values are fetched
// only for the things on the current page.

import { listAll, listFiringAlerts, withQuery } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { watchedFields } from "../lib/fields.js";
import { formatCount, relativeTime } from "../lib/format.js";
import { searchInput, select } from "../lib/forms.js";
import { thingHref, thingsHref } from "../lib/links.js";
import { table } from "../lib/tables.js";
import { commonLabels, compareText, hasLabel, loadFieldsOf, loadLatestOf } from "../lib/things.js";
import { button, emptyState, errorMessage, labelBadges, notice, page, poll } from "../lib/ui.js";
import { latestValuesCell, statusBadges } from "./fleet-cells.js";
import { ThingSelection } from "./fleet-selection.js";

const THINGS_PER_PAGE = 50;
const POLL_SECONDS = 20;
const DEBOUNCE_MS = 150;

/** @type {[string, string][]} */
const SORT_OPTIONS = [
  ["", "Alerts first"],
  ["name", "By name"],
  ["quiet", "Quiet longest first"],
  ["recent", "Last seen first"],
];

/**
 * @param {string} name
 * @param {number} count
 */
function countTile(name, count, className = "tile") {
  return h("div", className, h("small", "", name), h("b", "", count.toLocaleString()));
}

/** @param {Alert[]} alerts */
function groupByThing(alerts) {
  /** @type {Map<string, Alert[]>} */
  const groups = new Map();
  for (const alert of alerts) groups.set(alert.thing, [...(groups.get(alert.thing) ?? []), alert]);
  return groups;
}

/** @param {Thing} thing */
function searchText({ thing, name, aliases = [], labels }) {
  const pairs = Object.entries(labels).map((pair) => pair.join(":"));
  return [thing, name, ...aliases, ...pairs].join(" ").toLowerCase();
}

/** The table of things, with its totals, filters and pagination. */
class ThingList {
  /** @type {Map<string, LatestValues>} */
  latestByThing = new Map();
  /** @type {Map<string, ThingFields>} */
  fieldsByThing = new Map();
  /**
   * Each thing's position when those that have been quiet longest come first. It is fetched once,
   * so that rows do not move while the user works on them.
   * @type {Map<string, number> | null}
   */
  quietRanks = null;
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
   * @param {Rule[]} rules
   */
  constructor(context, things, alerts, rules) {
    const { params } = context;
    this.context = context;
    this.things = things.sort((a, b) => compareText(a.name ?? a.thing, b.name ?? b.thing));
    this.alerts = alerts;
    this.rules = rules;
    this.selection = new ThingSelection(context, this.things);
    this.searchTexts = new Map(things.map((thing) => [thing, searchText(thing)]));
    const onFilterChange = () => this.showPageAt(0);
    this.search = searchInput("Search things", params.get("q"), onFilterChange);
    const labels = new Set([...commonLabels(things), ...params.getAll("label")]);
    this.labelFilter = select("label", [["", "All labels"], ...labels], params.get("label"), {
      "aria-label": "Label",
      onchange: onFilterChange,
    });
    this.sort = select("sort", SORT_OPTIONS, params.get("sort"), {
      "aria-label": "Order",
      onchange: onFilterChange,
    });
  }

  get sortsByLastSeen() {
    return ["quiet", "recent"].includes(this.sort.value);
  }

  /**
   * The function that gives a thing's rank in the chosen order. Equal ranks are sorted by name.
   * @returns {(thing: Thing) => number}
   */
  ranking() {
    if (this.sortsByLastSeen) {
      const direction = this.sort.value === "quiet" ? 1 : -1;
      return ({ thing }) => direction * (this.quietRanks?.get(thing) ?? 0);
    }
    if (this.sort.value === "name") return () => 0;
    const firing = new Set(this.alerts.map((alert) => alert.thing));
    return ({ thing }) => (firing.has(thing) ? 0 : 1);
  }

  /** The things that pass the search and the label filter, in the chosen order. */
  matchingThings() {
    const terms = this.search.value.toLowerCase().split(" ");
    const label = this.labelFilter.value;
    const matches = this.things
      .filter((thing) => !label || hasLabel(thing, label))
      .filter((thing) => terms.every((term) => this.searchTexts.get(thing)?.includes(term)));
    const rank = this.ranking();
    return matches.sort((a, b) => rank(a) - rank(b));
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
    const nameCell = ({ thing, name }) => {
      const link = h("a", { class: "row-link", href: thingHref(domain, thing) }, name ?? thing);
      const names = h("div", "", link, name && h("small", "block", thing));
      return h("div", "selectable", this.selection.checkbox(thing), names);
    };
    /** @param {Thing} thing */
    const detailsOf = ({ thing }) => ({
      latest: this.latestByThing.get(thing),
      thingFields: this.fieldsByThing.get(thing),
    });
    /** @param {Thing} thing */
    const statusCell = (thing) => {
      const alerts = alertsByThing.get(thing.thing) ?? [];
      return h("div", "badges", statusBadges(thing, alerts, detailsOf(thing)));
    };
    /** @param {Thing} thing */
    const latestCell = (thing) =>
      latestValuesCell(detailsOf(thing), watchedFields(this.rules, thing), timezone);
    /** @param {Thing} thing */
    const lastSeenCell = ({ thing }) => {
      const latest = this.latestByThing.get(thing);
      return latest && relativeTime(latest.last_seen, timezone);
    };
    return [
      ["Thing", nameCell],
      ["Status", statusCell],
      ["Latest", latestCell],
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

  /** Renders the table. The keyboard focus moves to the new control with the same name. */
  renderTable() {
    const { results } = this;
    const { activeElement } = document;
    /** @param {Element} control */
    const nameOf = (control) =>
      control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
    const focused = activeElement && results.contains(activeElement) && nameOf(activeElement);
    const matches = this.matchingThings();
    this.selection.setMatches(matches);
    const whenEmpty = emptyState("things", "Nothing matches", "Try fewer words, or another label.");
    setChildren(
      results,
      table(this.columns(), this.currentPage(matches), whenEmpty),
      matches.length > THINGS_PER_PAGE && this.pagination(matches.length),
    );
    /** @type {NodeListOf<HTMLElement>} */
    const controls = results.querySelectorAll("a, button, input");
    [...controls].find((control) => nameOf(control) === focused)?.focus({ preventScroll: true });
  }

  renderTotals() {
    setChildren(
      this.totals,
      countTile("Things", this.things.length),
      countTile("Firing", this.alerts.length, this.alerts.length ? "tile error" : "tile"),
      countTile("Disabled", this.things.filter((thing) => thing.disabled).length),
    );
  }

  async loadQuietRanks() {
    /** @type {{thing: string}[]} */
    const items = await listAll(this.context.paths.lastSeen);
    this.quietRanks = new Map(items.map(({ thing }, position) => [thing, position]));
  }

  /** Fetches the latest values of the current page, and the settings that are still missing. */
  async loadCurrentPage() {
    const { paths } = this.context;
    const names = this.currentPage(this.matchingThings()).map(({ thing }) => thing);
    const withoutSettings = names.filter((name) => !this.fieldsByThing.has(name));
    const [latest, fields] = await Promise.all([
      loadLatestOf(paths, names),
      loadFieldsOf(paths, withoutSettings),
    ]);
    for (const [name, values] of latest) this.latestByThing.set(name, values);
    for (const [name, settings] of fields) this.fieldsByThing.set(name, settings);
  }

  /** Renders the list, fetches the latest values of the current page, and renders them too. */
  async update() {
    this.renderTotals();
    this.renderTable();
    try {
      if (this.sortsByLastSeen && !this.quietRanks) await this.loadQuietRanks();
      await this.loadCurrentPage();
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
      const filters = {
        q: this.search.value,
        label: this.labelFilter.value,
        sort: this.sort.value,
      };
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
  const addButton = context.canChangeDomain() && button("Add a thing", add, "primary");
  return [button("Upload CSV", upload), addButton];
}

/** @param {DomainContext} context */
function noThings(context) {
  if (context.scope) {
    const text = "Your access is limited to certain things, and there are none at present.";
    return h("div", "card", emptyState("things", "No things for you", text));
  }
  const hint = context.can("editor")
    ? "Add a thing to get its key, or upload a file of readings."
    : "An editor of this domain can add things.";
  return h("div", "card", emptyState("things", "No things yet", hint));
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {[Thing[], Alert[], Rule[]]} */
  const [things, alerts, rules] = await Promise.all([
    listAll(context.paths.things),
    listFiringAlerts(context),
    // The rules only decide the order of fields, and the alerts function may not be deployed.
    listAll(context.paths.rules).catch(() => []),
  ]);
  const actions = context.can("editor") && editorActions(context);
  if (!things.length) return page("Things", null, actions, noThings(context));
  const list = new ThingList(context, things, alerts, rules);
  list.update();
  poll(context.signal, POLL_SECONDS, () => list.refresh());
  const filters = h("div", "toolbar", list.search, list.labelFilter, list.sort);
  const suspendedText = "This domain is suspended. It accepts no readings and raises no alerts.";
  return page(
    "Things",
    null,
    actions,
    context.domain.suspended && notice(suspendedText, "warning"),
    list.totals,
    list.messages,
    h("div", "card", filters, list.selection.bar, list.results),
  );
}
