// The dialog that edits one widget, beside a preview that follows each change.

import { openDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { form } from "../lib/forms.js";
import { button, errorMessage, errorToast } from "../lib/ui.js";
import { BoundForm } from "./bound-form.js";
import { fetchPreview, previewSource } from "./preview.js";
import { tidy } from "./properties.js";
import { inputErrorOf, parseRefusal, plainCause } from "./refusals.js";
import { Tile } from "./tile.js";
import { widgetFields } from "./widget-form.js";

/** Each preview costs a query, so it waits for a pause in the typing. */
const PREVIEW_DELAY_MS = 400;

export class WidgetDialog {
  timer = 0;
  previewed = "";
  /** @type {Tile | null} */
  tile = null;
  preview = h("div", { class: "widget-preview", role: "group", "aria-label": "Preview" });

  /**
   * @param {DomainContext} context
   * @param {import("./catalogue.js").Catalogue} catalogue
   * @param {Dashboard} dashboard
   * @param {Widget} widget One of the dashboard's widgets. The dialog changes both in place.
   */
  constructor(context, catalogue, dashboard, widget) {
    this.context = context;
    this.catalogue = catalogue;
    this.dashboard = dashboard;
    this.widget = widget;
    /** @type {BoundForm} */
    this.form = new BoundForm(
      () => {
        tidy(widget);
        return widgetFields({ form: this.form, catalogue, dashboard, widget });
      },
      () => {
        clearTimeout(this.timer);
        this.timer = setTimeout(() => this.update(), this.tile ? PREVIEW_DELAY_MS : 0);
      },
    );
  }

  /**
   * @param {boolean} isNew
   * @param {() => void} done Called when the user accepts the widget.
   */
  open(isNew, done) {
    this.form.rebuild();
    const before = JSON.stringify(this.dashboard);
    /** @param {() => void} close */
    const body = (close) => {
      const submit = async () => {
        if (!(await this.isAccepted())) return;
        close();
        done();
      };
      const fields = h("div", "widget-form", this.form.element, this.preview);
      return form(fields, isNew ? "Add" : "Apply", submit, {
        otherButtons: button("Cancel", close),
      });
    };
    const dialog = openDialog(isNew ? "Add a widget" : "Edit the widget", body, "widget-dialog");
    this.firstInvalidInput()?.focus();
    dialog.addEventListener("cancel", (event) => {
      const isChanged = JSON.stringify(this.dashboard) !== before;
      if (isChanged && !confirm("Discard your changes to this widget?")) event.preventDefault();
    });
    dialog.addEventListener("close", () => {
      clearTimeout(this.timer);
      this.tile?.destroy();
    });
  }

  /** @returns {HTMLInputElement | null} */
  firstInvalidInput() {
    return this.form.element.querySelector("input:invalid");
  }

  /** Shows the preview, and offers the fields of any things that are newly selected. */
  update() {
    this.catalogue.loadFor(this.widget).then(
      (hasRead) => hasRead && this.preview.isConnected && this.form.rebuild(),
      (error) => errorToast(errorMessage(error)),
    );
    const invalid = this.firstInvalidInput();
    const definition = JSON.stringify([this.dashboard, invalid?.id]);
    if (definition === this.previewed) return this.showRefusal(this.tile?.error);
    this.previewed = definition;
    this.tile?.destroy();
    const dashboard = structuredClone(this.dashboard);
    const source = previewSource(
      this.context,
      () => dashboard,
      (tile) => this.showRefusal(tile.error),
    );
    this.tile = new Tile(structuredClone(this.widget), source);
    this.preview.append(this.tile.element);
    if (!invalid) return this.tile.reload();
    const advice = `Fill in “${invalid.labels?.[0]?.textContent}” to see a preview.`;
    this.tile.showState("error", h("p", "board-error", advice));
    this.form.clearRefusal();
  }

  /**
   * @param {unknown} error
   * @returns {HTMLElement | undefined} The message, if the error is about an input of the form.
   */
  showRefusal(error) {
    // An error in running a valid widget names the bare property.
    const property = parseRefusal(error, [this.widget])?.property ?? inputErrorOf(error)?.field;
    if (!property) return void this.form.clearRefusal();
    return this.form.showRefusal(property, plainCause(error));
  }

  /**
   * Asks the server whether the definition is valid. A query that fails for another reason is
   * accepted, since it may work for a shorter range or with a filter.
   */
  async isAccepted() {
    const { context, dashboard, widget } = this;
    const field = this.catalogue.firstField(widget);
    if (!widget.title && field && widget.fields?.length === 1) widget.title = field.label;
    try {
      await fetchPreview(context, dashboard, widget);
    } catch (error) {
      if (!parseRefusal(error, [widget])) return true;
      const message = this.showRefusal(error);
      if (!message) throw error;
      message.scrollIntoView({ block: "center" });
      return false;
    }
    return true;
  }
}
