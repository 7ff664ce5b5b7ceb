// The summary of a field's settings, and the dialog that edits them. Things and profiles share both.

import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { settingsOf } from "../lib/fields.js";
import { field, input, numberInput, parseInteger, parseNumber, select } from "../lib/forms.js";
import { formatNumberInput } from "../lib/numbers.js";
import { errorMessage } from "../lib/ui.js";

/** @typedef {Thing | FieldProfile} Owner */

const MAX_DECIMALS = 15;
const MAX_ORDER = 2 ** 31 - 1;
/** @type {[string, string][]} */
const COUNTER_OPTIONS = [
  ["meter", "Meter that never falls"],
  ["resets", "Total that restarts at 0"],
  ["net", "Meter that runs both ways"],
];
/** @type {[string, string][]} */
const INTERPOLATION_OPTIONS = [
  ["linear", "Moves in a line"],
  ["step", "Holds until the next"],
];
/** @type {[string, string][]} */
const HIDDEN_OPTIONS = [
  ["false", "Shown"],
  ["true", "Hidden"],
];
const EXPRESSION_HINT =
  "Computes the field from the others, as in volts * amps / 1000 or if(level > 3, 1, 0). Write " +
  'attributes.area for an attribute, and "flow rate" for a name with other characters.';

/**
 * The settings that a thing or a profile itself has for a field, with the unit among them.
 * @param {Owner} owner
 * @param {string} name
 * @returns {FieldSettings}
 */
export function ownSettings(owner, name) {
  const unit = Object.hasOwn(owner.units, name) ? owner.units[name] : "";
  return { ...(unit && { unit }), ...settingsOf(owner, name) };
}

/**
 * The fields for which a thing or a profile has a unit or a setting.
 * @param {Owner} owner
 */
export const configuredFields = (owner) => Object.keys({ ...owner.units, ...owner.fields });

/**
 * The owner's `units` and `fields` after one field's settings are replaced.
 * @param {Owner} owner
 * @param {string} name
 * @param {FieldSettings} settings
 */
export function withSettings(owner, name, { unit, ...settings }) {
  const units = { ...owner.units, [name]: unit };
  const fields = { ...owner.fields, [name]: settings };
  if (!unit) delete units[name];
  if (!Object.keys(settings).length) delete fields[name];
  return { units, fields };
}

/**
 * A short text for each setting.
 * @param {FieldSettings} settings
 */
export function settingBadges(settings) {
  const { name, unit, decimals, order, hidden, counter, max_rate, interpolation, hold } = settings;
  const texts = [
    name && `“${name}”`,
    unit,
    decimals !== undefined && `${decimals} decimal${decimals === 1 ? "" : "s"}`,
    order !== undefined && `Order ${order}`,
    hidden !== undefined && (hidden ? "Hidden" : "Shown"),
    counter && new Map(COUNTER_OPTIONS).get(counter),
    max_rate && `At most ${formatNumberInput(max_rate)} an hour`,
    interpolation && new Map(INTERPOLATION_OPTIONS).get(interpolation),
    hold && `Valid for ${hold}`,
    settings.expression && h("code", "", `= ${settings.expression}`),
  ];
  return texts.filter(Boolean).map((text) => h("span", "label", text));
}

/**
 * An empty control shows the inherited setting, which then applies.
 * @param {FieldSettings} own
 * @param {FieldSettings} inherited
 */
function settingControls(own, inherited) {
  /** @param {"name" | "unit" | "hold"} name */
  const text = (name) => input(name, own[name], { placeholder: inherited[name] });
  /** @param {"decimals" | "order" | "max_rate"} name */
  const number = (name) =>
    numberInput(name, own[name], { placeholder: formatNumberInput(inherited[name]) });
  /**
   * @param {"hidden" | "counter" | "interpolation"} name
   * @param {[string, string][]} options
   * @param {string} whenUnset
   */
  const choice = (name, options, whenUnset) => {
    const fromProfile = new Map(options).get(String(inherited[name]));
    const unset = fromProfile ? `From the profile: ${fromProfile}` : whenUnset;
    return select(name, [["", unset], ...options], String(own[name] ?? ""));
  };
  return h(
    "div",
    "columns",
    field("Display name", text("name")),
    field("Unit", text("unit")),
    field("Decimals", number("decimals")),
    field("Order", number("order"), "Lower numbers come first."),
    field("Visibility", choice("hidden", HIDDEN_OPTIONS, "Default")),
    field(
      "Counter",
      choice("counter", COUNTER_OPTIONS, "Not a counter"),
      "Charted as use per period.",
    ),
    field(
      "Fastest growth",
      number("max_rate"),
      "A meter's units an hour. A faster rise is not counted.",
    ),
    field("Between readings", choice("interpolation", INTERPOLATION_OPTIONS, "Automatic")),
    field("A value is valid for", text("hold"), "Such as 15m, 1h or 35d."),
  );
}

/**
 * @param {StringMap} values
 * @returns {FieldSettings}
 */
function readSettings(values) {
  const settings = {
    name: values.name.trim(),
    unit: values.unit.trim(),
    decimals: parseInteger(values.decimals, "Decimals", 0, MAX_DECIMALS),
    order: parseInteger(values.order, "Order", -MAX_ORDER, MAX_ORDER),
    hidden: values.hidden && values.hidden === "true",
    counter: values.counter,
    max_rate: parseNumber(values.max_rate, "Fastest growth"),
    interpolation: values.interpolation,
    hold: values.hold.trim(),
    // The expression is sent as typed, because the position of an error counts every character.
    expression: values.expression.trim() && values.expression,
  };
  return Object.fromEntries(
    Object.entries(settings).filter(([, value]) => value !== "" && value !== null),
  );
}

/** The input for an expression, which can point at the place of a syntax error. */
class ExpressionInput {
  #marker = h("pre", { class: "marked", hidden: true });

  /**
   * @param {string | undefined} own
   * @param {string | undefined} inherited
   * @param {boolean} required
   */
  constructor(own, inherited, required) {
    const props = { placeholder: inherited, required, autocapitalize: "off", spellcheck: "false" };
    this.control = input("expression", own, { ...props, oninput: () => this.#clear() });
    this.element = field("Expression", this.control, EXPRESSION_HINT);
    this.element.append(this.#marker);
  }

  #clear() {
    this.#marker.hidden = true;
  }

  /**
   * Marks the error's position, if it is one in this expression. Returns the error to show.
   * @param {unknown} error
   * @param {string} name The field's name.
   */
  locate(error, name) {
    const [, rest] = errorMessage(error).split(`fields.${name}.expression\`: position `);
    if (!rest) return error;
    // The server counts Unicode characters from 1, and a selection counts UTF-16 units from 0.
    const characters = [...this.control.value];
    const index = Number.parseInt(rest, 10) - 1;
    const before = characters.slice(0, index).join("");
    const wrong = characters[index] ?? " ";
    setChildren(this.#marker, before, h("mark", "", wrong), characters.slice(index + 1).join(""));
    this.#marker.hidden = false;
    this.control.focus();
    this.control.setSelectionRange(before.length, before.length + wrong.length);
    return new Error(`The expression has an error at position ${rest}`);
  }
}

/**
 * @typedef {object} FieldDialog
 * @property {Owner} owner
 * @property {string} [name] The field to edit. If omitted, the dialog asks for a new name.
 * @property {string[]} taken The names that a new field cannot have.
 * @property {boolean} [isComputed] Whether the new field needs an expression.
 * @property {FieldSettings} [inherited] What the thing's profiles set for the field.
 */

/**
 * @param {FieldDialog} options
 * @param {(name: string, settings: FieldSettings) => Promise<unknown>} save
 */
export function openFieldDialog({ owner, name, taken, isComputed = false, inherited = {} }, save) {
  const own = name === undefined ? {} : ownSettings(owner, name);
  const expression = new ExpressionInput(own.expression, inherited.expression, isComputed);
  const controls = [settingControls(own, inherited), expression.element];
  const fields = [
    name === undefined &&
      field(
        "Field",
        input("field", "", { required: true, autocapitalize: "off" }),
        "The name in readings, rules and the API.",
      ),
    Object.keys(inherited).length > 0 &&
      h("p", "muted", "The grey values come from a profile. What you enter here wins over them."),
    isComputed ? controls.reverse() : controls,
  ];
  const title = name ? `Edit ${name}` : `Add a ${isComputed ? "computed " : ""}field`;
  const dialog = openFormDialog(title, fields, "Save", async (values) => {
    const saved = name ?? values.field.trim();
    if (!name && taken.includes(saved)) {
      throw new Error(`The field “${saved}” exists already. Edit it, or choose another name.`);
    }
    await save(saved, readSettings(values)).catch((error) => {
      throw expression.locate(error, saved);
    });
  });
  dialog.classList.add("wide");
}
