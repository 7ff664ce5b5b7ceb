// The names by which formulas use a widget's queries and a dashboard's constants.

import { openFormDialog } from "../lib/dialogs.js";
import { field, input } from "../lib/forms.js";
import { unusedName } from "./saved.js";

const NAME_PROPS = {
  required: true,
  pattern: "[A-Za-z][A-Za-z0-9_]{0,63}",
  title: "Use letters from A to Z, digits and underscores, with no spaces. Start with a letter.",
  autocapitalize: "off",
};
/** A quoted name, a number, or a plain name that is not followed by a function's bracket. */
const TOKEN = /"(?:[^"]|"")*"|`(?:[^`]|``)*`|\d[\w.]*|[\p{L}_][\p{L}\d_.]*(?![\p{L}\d_.]|\s*\()/gu;

/** @param {string} token */
const unquoted = (token) => token.replace(/^(["`])(.*)\1$/s, "$2");

/**
 * The objects of a widget that have a formula.
 * @param {Widget} widget
 * @returns {{formula?: string}[]}
 */
const formulaHolders = (widget) => [widget, ...(widget.columns ?? [])];

/**
 * @param {Widget} widget
 * @param {string} name
 */
export const usesName = (widget, name) =>
  formulaHolders(widget).some(({ formula }) => formula?.match(TOKEN)?.map(unquoted).includes(name));

/**
 * @param {Dashboard} dashboard
 * @param {Widget[]} widgets The widgets whose queries count.
 */
export const takenNames = ({ constants = {} }, widgets) => [
  ...Object.keys(constants),
  ...widgets.flatMap(({ queries = {} }) => Object.keys(queries)),
];

/**
 * @param {string} base
 * @param {Dashboard} dashboard
 * @param {Widget[]} widgets
 */
export const freeName = (base, dashboard, widgets) =>
  unusedName(base, takenNames(dashboard, widgets), "");

/**
 * Asks for a new name, and gives it to an entry of `owner` and to its uses in the formulas.
 * @param {{owner: Record<string, unknown>, name: string, dashboard: Dashboard, widgets: Widget[]}} subject
 * @param {() => void} done
 */
export function openNameDialog({ owner, name, dashboard, widgets }, done) {
  const fields = field("Name", input("name", name, NAME_PROPS), "Formulas use it by this name.");
  openFormDialog(`Rename ${name}`, fields, "Rename", ({ name: newName }) => {
    if (newName === name) return;
    if (takenNames(dashboard, widgets).includes(newName)) throw new Error("This name is in use.");
    // Every entry is put back, so that the order stays.
    for (const [key, value] of Object.entries(owner)) {
      delete owner[key];
      owner[key === name ? newName : key] = value;
    }
    for (const holder of widgets.flatMap(formulaHolders)) {
      holder.formula &&= holder.formula.replace(TOKEN, (token) =>
        unquoted(token) === name ? newName : token,
      );
    }
    done();
  });
}
