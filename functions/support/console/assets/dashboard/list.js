// The Dashboards page: the list, or for a domain without dashboards one made from its things.

import { getJson, listAll } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { checkbox } from "../lib/forms.js";
import { dashboardHref } from "../lib/links.js";
import { compareText } from "../lib/things.js";
import { button, emptyState, notice, page } from "../lib/ui.js";
import { Board, setPlace } from "./board.js";
import { dashboardTitle } from "./kinds.js";
import { layoutsOf } from "./layout.js";
import { previewSource } from "./preview.js";
import { DEFAULT_RANGE, rangeName } from "./ranges.js";
import {
  createDashboard,
  openCopyDialog,
  openDeleteDialog,
  openRenameDialog,
  titleField,
} from "./saved.js";

/** @param {DomainContext} context */
function openNewDialog(context) {
  const fields = [
    titleField(""),
    checkbox("suggest", "Start with widgets that are made from the domain’s things", false),
  ];
  openFormDialog("New dashboard", fields, "Create", async ({ title, suggest }) => {
    /** @type {Omit<Dashboard, "name">} */
    const start = suggest ? await getJson(context.paths.dashboardSuggestion) : { widgets: [] };
    location.assign(`${await createDashboard(context, { ...start, title })}/edit`);
  });
}

/**
 * A small picture of where the tiles are.
 * @param {Dashboard} dashboard
 */
function sketch({ widgets }) {
  const shapes = [...layoutsOf(widgets).values()].map((layout) => {
    const shape = h("i");
    setPlace(shape, layout);
    return shape;
  });
  return h("div", "board-sketch", shapes);
}

/**
 * @param {DomainContext} context
 * @param {Dashboard} dashboard
 */
function dashboardCard(context, dashboard) {
  const { name, widgets, range = DEFAULT_RANGE } = dashboard;
  const title = dashboardTitle(dashboard);
  const href = dashboardHref(context.domain.domain, name);
  const summary = h("small", "", `${formatCount(widgets.length, "widget")} · ${rangeName(range)}`);
  const actions = context.canChangeDomain() && [
    button("Rename", () => openRenameDialog(context, dashboard), "small quiet"),
    button("Copy", () => openCopyDialog(context, dashboard), "small quiet"),
    button("Delete", () => openDeleteDialog(context, dashboard), "small quiet"),
  ];
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("a", { href }, sketch(dashboard), h("h2", "", title), summary),
    h("div", "actions", actions),
  );
}

/**
 * The preview of a dashboard that is made from the domain's things, if it has any to show.
 * @param {DomainContext} context
 */
async function suggestionOffer(context) {
  /** @type {[Dashboard, Page<Thing>]} */
  const [suggestion, things] = await Promise.all([
    getJson(context.paths.dashboardSuggestion),
    getJson(context.paths.things, { limit: 1 }),
  ]);
  if (!suggestion.widgets.length || !things.items.length) return null;
  const board = new Board(
    previewSource(context, () => suggestion),
    context.signal,
  );
  board.show(suggestion.widgets);
  const keep = async () => location.assign(await createDashboard(context, suggestion));
  const text = "This preview is made from your things. Keep it, and then change it as you like.";
  const offer = [h("span", "spacer", text), button("Keep this dashboard", keep, "primary")];
  return [notice(offer), board.element];
}

/** @param {DomainContext} context */
async function noDashboards(context) {
  const canCreate = context.canChangeDomain();
  const text = canCreate
    ? "Once your things report, this page offers a dashboard that is made from them."
    : "An editor of this domain can make one.";
  const offer = canCreate && (await suggestionOffer(context));
  return offer || h("div", "card", emptyState("dashboards", "No dashboards yet", text));
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {Dashboard[]} */
  const dashboards = await listAll(context.paths.dashboards);
  dashboards.sort((a, b) => compareText(dashboardTitle(a), dashboardTitle(b)));
  const cards = dashboards.map((dashboard) => dashboardCard(context, dashboard));
  const create = () => openNewDialog(context);
  return page(
    "Dashboards",
    null,
    context.canChangeDomain() && button("New dashboard", create, cards.length ? "primary" : ""),
    cards.length ? h("div", "board-list", cards) : await noDashboards(context),
  );
}
