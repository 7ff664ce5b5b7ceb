// The editor of a dashboard. Nothing is stored until the user saves.

import { send, sendJson } from "../lib/api.js";
import { openDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { parseJson } from "../lib/json.js";
import { dashboardHref } from "../lib/links.js";
import { loadStylesheet } from "../lib/load.js";
import { button, emptyState, errorMessage, iconButton, notice, page, toast } from "../lib/ui.js";
import { Arranger } from "./arrange.js";
import { Board } from "./board.js";
import { Catalogue } from "./catalogue.js";
import { Draft } from "./draft.js";
import { statusOf } from "./intervals.js";
import { dashboardTitle, widgetTitle } from "./kinds.js";
import { previewSource } from "./preview.js";
import { parseRefusal } from "./refusals.js";
import { createDashboard, dashboardPath } from "./saved.js";
import { openSettingsDialog } from "./settings-form.js";
import { openKindDialog } from "./starters.js";
import { WidgetDialog } from "./widget-dialog.js";

const DISCARD_QUESTION = "Leave the editor? Your changes to this dashboard are not saved.";

/**
 * The drafts that are neither saved nor discarded, by their path. A draft outlasts the editor if
 * the session ends, so that the work is still there after signing in again.
 * @type {Map<string, Draft>}
 */
const openDrafts = new Map();

/**
 * The settings that change what every widget shows.
 * @param {Dashboard} dashboard
 */
const sharedSettings = ({ range, constants }) => JSON.stringify([range, constants]);

class Editor {
  shownSettings = "";
  messages = h("div", "messages");
  undoButton = button("Undo", () => this.apply(() => this.draft.undo()), "quiet");
  redoButton = button("Redo", () => this.apply(() => this.draft.redo()), "quiet");
  addButton = button("Add a widget", () => this.addWidget());
  empty = h(
    "div",
    "card",
    emptyState("dashboards", "No widgets yet", "Choose “Add a widget” to begin."),
  );

  /**
   * @param {DomainContext} context
   * @param {string} path
   * @param {Draft} draft
   * @param {Catalogue} catalogue
   */
  constructor(context, path, draft, catalogue) {
    this.context = context;
    this.path = path;
    this.draft = draft;
    this.catalogue = catalogue;
    this.href = dashboardHref(context.domain.domain, draft.saved.name);
    this.board = new Board(
      previewSource(context, () => draft.current),
      context.signal,
    );
    this.arranger = new Arranger(this.board, (layouts) =>
      this.apply(() => draft.set(draft.current, layouts)),
    );
    const actions = [
      this.undoButton,
      this.redoButton,
      this.addButton,
      button("Settings", () => this.openSettings()),
      h("a", { class: "button", href: this.href }, "Cancel"),
      button("Save", () => this.save(draft.etag), "primary"),
    ];
    const { help, announcer } = this.arranger;
    const body = [this.messages, help, this.empty, this.board.element, announcer];
    this.element = page(dashboardTitle(draft.current), null, actions, body);
    this.element.classList.add("board-page", "editing");
    this.listen(context.signal);
    this.render();
  }

  /** @param {AbortSignal} signal */
  listen(signal) {
    const hasWork = () =>
      openDrafts.has(this.path) && (this.draft.isChanged || document.querySelector(".widget-form"));
    /** @param {Event} event */
    const onLeave = (event) => {
      if (hasWork() && !confirm(DISCARD_QUESTION)) event.preventDefault();
      else openDrafts.delete(this.path);
    };
    /** @param {KeyboardEvent} event */
    const onKey = (event) => {
      const isUndoKey = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z";
      if (!isUndoKey || document.querySelector("dialog[open], .dragged")) return;
      event.preventDefault();
      this.apply(() => (event.shiftKey ? this.draft.redo() : this.draft.undo()));
    };
    addEventListener("leaving", onLeave, { signal });
    addEventListener("beforeunload", (event) => hasWork() && event.preventDefault(), { signal });
    addEventListener("keydown", onKey, { signal });
  }

  /**
   * Changes the draft, and shows the result.
   * @param {() => unknown} change
   */
  apply(change) {
    change();
    setChildren(this.messages);
    this.render();
  }

  render() {
    const { current, earlier, undone } = this.draft;
    const settings = sharedSettings(current);
    const added = this.board.show(current.widgets, settings !== this.shownSettings);
    this.shownSettings = settings;
    for (const tile of added) this.addTools(tile);
    this.undoButton.ariaDisabled = String(!earlier.length);
    this.redoButton.ariaDisabled = String(!undone.length);
    this.empty.hidden = current.widgets.length > 0;
    this.arranger.help.hidden = !this.empty.hidden;
    const heading = this.element.querySelector("h1");
    if (heading) heading.textContent = dashboardTitle(current);
  }

  /** @param {import("./tile.js").Tile} tile */
  addTools(tile) {
    const { widget } = tile;
    const title = widgetTitle(widget);
    const duplicate = () => {
      const id = this.draft.duplicate(widget);
      this.apply(() => {});
      this.focusTile(id);
    };
    const remove = () => {
      this.apply(() => this.draft.remove(widget.id));
      this.arranger.announcer.textContent = `${title} is removed. Undo brings it back.`;
      this.undoButton.focus();
    };
    setChildren(
      tile.actions,
      iconButton("edit", `Edit ${title}`, () => this.editWidget(widget.id)),
      iconButton("copy", `Duplicate ${title}`, duplicate),
      iconButton("remove", `Remove ${title}`, remove),
    );
    tile.body.inert = true;
    this.arranger.addHandles(tile);
  }

  /** @param {string} id */
  focusTile(id) {
    const element = this.board.tiles.get(id)?.element;
    element?.querySelector("button")?.focus({ preventScroll: true });
    element?.scrollIntoView({ block: "nearest" });
  }

  addWidget() {
    const dashboard = structuredClone(this.draft.current);
    openKindDialog(dashboard, this.catalogue, (widget) => {
      widget.id = this.draft.newId(widget);
      dashboard.widgets.push(widget);
      return this.openWidgetDialog(dashboard, widget, true);
    });
  }

  /** @param {string} id */
  async editWidget(id) {
    /** @type {Dashboard} */
    const dashboard = structuredClone(this.draft.current);
    const widget = dashboard.widgets.find((candidate) => candidate.id === id);
    if (widget) await this.openWidgetDialog(dashboard, widget, false);
  }

  /**
   * @param {Dashboard} dashboard A copy of the draft, which the dialog changes.
   * @param {Widget} widget One of its widgets.
   * @param {boolean} isNew
   */
  async openWidgetDialog(dashboard, widget, isNew) {
    await this.catalogue.loadFor(widget);
    const dialog = new WidgetDialog(this.context, this.catalogue, dashboard, widget);
    dialog.open(isNew, () => {
      if (isNew) widget.id = this.draft.newId(widget);
      this.apply(() => this.draft.set(dashboard));
      this.focusTile(widget.id);
    });
  }

  /** @param {unknown} [refusal] Why the server has just refused the settings. */
  openSettings(refusal) {
    const dashboard = structuredClone(this.draft.current);
    const done = () => this.apply(() => this.draft.set(dashboard));
    openSettingsDialog(this.context, this.catalogue, dashboard, done, refusal);
  }

  /** @param {string | null} etag The version to replace. Null replaces any. */
  async save(etag) {
    try {
      await sendJson("PUT", this.path, this.draft.current, etag ? { "if-match": etag } : {});
      this.leave(this.href);
    } catch (error) {
      if (etag && [404, 412].includes(statusOf(error))) return this.openConflictDialog();
      await this.showRefusal(error);
    }
  }

  /** @param {string} href */
  leave(href) {
    openDrafts.delete(this.path);
    toast("The dashboard is saved.");
    location.replace(href);
  }

  /**
   * Says why nothing was saved, and opens the form that has the refused property.
   * @param {unknown} error
   */
  async showRefusal(error) {
    setChildren(this.messages, notice(`Nothing was saved. ${errorMessage(error)}`, "error"));
    this.messages.scrollIntoView({ block: "center" });
    const refusal = parseRefusal(error, this.draft.current.widgets);
    if (refusal?.widget) await this.editWidget(refusal.widget);
    else if (refusal && refusal.property !== "widgets") this.openSettings(error);
  }

  openConflictDialog() {
    const { current } = this.draft;
    const saveCopy = async () => {
      const title = `${dashboardTitle(current)} (copy)`;
      this.leave(await createDashboard(this.context, { ...current, title }));
    };
    const text =
      "Someone else has changed or deleted this dashboard since you opened it. " +
      "Your changes are still here. A copy keeps both their version and yours.";
    openDialog("The dashboard has changed", (close) => {
      const replace = () => {
        close();
        return this.save(null);
      };
      const choices = [
        button("Keep editing", close, "quiet"),
        button("Replace theirs", replace),
        button("Save as a copy", saveCopy, "primary"),
      ];
      return [h("p", "", text), h("div", "actions", choices)];
    });
  }
}

/** @param {DomainContext} context */
export async function view(context) {
  const path = dashboardPath(context.paths, context.segments[0]);
  const [reply, catalogue] = await Promise.all([
    send(path),
    Catalogue.load(context),
    loadStylesheet("styles/dashboard-editor.css"),
  ]);
  const kept = openDrafts.get(path);
  const saved = new Draft(parseJson(await reply.text()), reply.headers.get("etag"));
  const draft = kept?.isChanged ? kept : saved;
  openDrafts.set(path, draft);
  return new Editor(context, path, draft, catalogue).element;
}
