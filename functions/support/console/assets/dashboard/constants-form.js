// The inputs for a dashboard's constants, such as prices, each with the dates at which it changes.

import { serverNow } from "../lib/api.js";
import { isoDate } from "../lib/calendar.js";
import { h } from "../lib/dom.js";
import { button } from "../lib/ui.js";
import { Inputs, placeFor, row } from "./bound-form.js";
import { freeName, openNameDialog, usesName } from "./names.js";

/** @typedef {import("./bound-form.js").BoundForm} BoundForm */
/** @typedef {{from?: string, value?: number}[]} Changes */

/** A formula has no value before a constant's first date, so that date starts far back. */
const FIRST_DATE = "2000-01-01";

/**
 * Adds a constant whose value the user has yet to type, and gives its name.
 * @param {Dashboard} dashboard
 */
export function addConstant(dashboard, preferredName = "price") {
  const name = freeName(preferredName, dashboard, dashboard.widgets);
  dashboard.constants ??= {};
  /** @type {Record<string, Changes>} */ (dashboard.constants)[name] = [{ from: FIRST_DATE }];
  return name;
}

/**
 * @param {BoundForm} form
 * @param {string} name
 * @param {Changes} changes
 */
const changeRows = (form, name, changes) =>
  changes.map((change, position) => {
    const inputs = new Inputs(form, change, `constants.${name}[${position}].`);
    // The API also takes times, which a date input cannot show.
    const type = (change.from?.length ?? 0) > FIRST_DATE.length ? "text" : "date";
    return h(
      "div",
      "form-entry",
      row(
        inputs.number("value", position ? `New ${name}` : name, { required: true }),
        inputs.text("from", "From", { type, required: true }),
      ),
      changes.length > 1 &&
        form.removeButton("Remove this value", () => changes.splice(position, 1)),
    );
  });

/**
 * @param {BoundForm} form
 * @param {Dashboard} dashboard
 * @param {string} zone
 */
export function constantFields(form, dashboard, zone) {
  /** @type {Record<string, Changes>} */
  const owner = dashboard.constants ?? {};
  const { widgets } = dashboard;
  const cards = Object.entries(owner).map(([name, changes]) => {
    const rename = () => openNameDialog({ owner, name, dashboard, widgets }, () => form.rebuild());
    const remove = () => {
      if (widgets.some((widget) => usesName(widget, name))) {
        throw new Error(`A formula still uses ${name}. Change that formula first.`);
      }
      delete owner[name];
    };
    const addChange = () => changes.push({ from: isoDate(serverNow(), zone) });
    const card = h(
      "div",
      { class: "form-card", role: "group", "aria-label": `Constant ${name}` },
      h(
        "header",
        "",
        h("code", "", name),
        button("Rename", rename, "small quiet"),
        form.removeButton(`Remove ${name}`, remove),
      ),
      changeRows(form, name, changes),
      h("div", "", form.action("Add a change", addChange)),
    );
    return placeFor(`constants.${name}`, card);
  });
  const hint = "A new value counts from its date, so earlier figures stay as they were.";
  return placeFor(
    "constants",
    h(
      "div",
      "stack",
      h("div", "", h("h3", "", "Prices and other constants"), h("small", "", hint)),
      cards,
      h(
        "div",
        "",
        form.action("Add a price or constant", () => addConstant(dashboard)),
      ),
    ),
  );
}
