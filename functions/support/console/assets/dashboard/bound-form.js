// A form whose inputs write straight into a definition, so that a preview can follow each change.

import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { checkbox, field, input, numberInput, parseNumber, select } from "../lib/forms.js";
import { including, SelectChain } from "../lib/select-chain.js";
import { button, errorMessage, iconButton } from "../lib/ui.js";

/** @typedef {import("../lib/select-chain.js").Options} Options */
/** @typedef {{hint?: string} & import("../lib/dom.js").Props} InputProps */

const FOCUSABLE = "input, select, textarea, button, summary";
const OTHER = "…";

export class BoundForm {
  element = h("div", "stack");
  /** @type {Set<string>} */
  openSections = new Set();
  /**
   * The text of each search box, which outlasts a rebuild.
   * @type {Map<string, string>}
   */
  searches = new Map();

  /**
   * @param {() => Child} render
   * @param {() => unknown} onchange
   */
  constructor(render, onchange) {
    this.render = render;
    this.onchange = onchange;
  }

  /** Renders the form again, after a change that affects other inputs. The focus stays in place. */
  rebuild() {
    /** @returns {HTMLElement[]} */
    const controls = () => [...this.element.querySelectorAll(FOCUSABLE)].map(asHtml);
    const position = controls().indexOf(asHtml(document.activeElement));
    const lists = () => [...this.element.querySelectorAll("fieldset")];
    const scrolled = lists().map((list) => list.scrollTop);
    setChildren(this.element, this.render());
    for (const [at, list] of lists().entries()) list.scrollTop = scrolled[at] ?? 0;
    if (position >= 0) (controls()[position] ?? controls().at(-1))?.focus({ preventScroll: true });
    this.onchange();
  }

  /**
   * Inputs that are folded away.
   * @param {string} id Tells the section from others with the same summary.
   * @param {string} summary
   * @param {Child[]} body
   */
  section(id, summary, ...body) {
    const ontoggle = () => this.openSections[element.open ? "add" : "delete"](id);
    const props = { class: "form-section", open: this.openSections.has(id), ontoggle };
    /** @type {HTMLDetailsElement} */
    const element = h("details", props, h("summary", "", summary), h("div", "stack", body));
    return element;
  }

  /**
   * A button that changes the definition.
   * @param {string} label
   * @param {() => unknown} change
   */
  action(label, change) {
    return button(label, () => this.change(change), "small");
  }

  /**
   * @param {string} label
   * @param {() => unknown} change
   */
  removeButton(label, change) {
    return iconButton("remove", label, () => this.change(change));
  }

  /** @param {() => unknown} change */
  change(change) {
    change();
    this.rebuild();
  }

  clearRefusal() {
    for (const message of this.element.querySelectorAll(".refusal")) message.remove();
  }

  /**
   * Shows a message beside a property's input, or else in the nearest group around it.
   * @param {string} property
   * @param {string} detail
   * @returns {HTMLElement | undefined} The message, if the form has a place for it.
   */
  showRefusal(property, detail) {
    this.clearRefusal();
    const places = [...this.element.querySelectorAll("[data-property]")].map(asHtml);
    /** @param {HTMLElement} place */
    const pathOf = (place) => place.dataset.property ?? "";
    const [place] = places
      .filter((each) => property.startsWith(pathOf(each)))
      .filter((each) => /^([.[]|$)/.test(property.slice(pathOf(each).length)))
      .sort((a, b) => pathOf(b).length - pathOf(a).length);
    if (!place) return;
    for (const section of this.element.querySelectorAll("details")) {
      if (section.contains(place)) section.open = true;
    }
    return place.appendChild(h("small", { class: "input-error refusal", role: "alert" }, detail));
  }
}

/** @param {Element | null} element */
const asHtml = (element) => /** @type {HTMLElement} */ (element);

/**
 * Names a part of a form as the server's errors name it.
 * @param {string} property
 * @param {HTMLElement} element
 */
export function placeFor(property, element) {
  element.dataset.property = property;
  return element;
}

/** @param {Child[]} fields */
export const row = (...fields) => h("div", "form-row", fields);

/**
 * The inputs for the properties of one object. An empty input removes its property.
 * @template {object} T
 */
export class Inputs {
  /**
   * @param {BoundForm} form
   * @param {T} target
   * @param {string} prefix The object's place in the server's errors, such as `limits[0].`.
   */
  constructor(form, target, prefix = "") {
    this.form = form;
    this.target = target;
    this.values = /** @type {JsonObject} */ (target);
    this.prefix = prefix;
  }

  /**
   * @param {keyof T & string} key
   * @param {unknown} value
   */
  set(key, value) {
    const isEmpty = value === "" || value === null || (Array.isArray(value) && !value.length);
    if (isEmpty) delete this.values[key];
    else this.values[key] = value;
  }

  /**
   * @param {keyof T & string} key
   * @param {string} label
   * @param {HTMLInputElement | HTMLTextAreaElement} control
   * @param {{hint?: string, parse?: (text: string) => unknown}} options `parse` may throw an error.
   */
  typed(key, label, control, { hint, parse = (text) => text }) {
    const element = placeFor(this.prefix + key, field(label, control, hint));
    const message = element.appendChild(h("small", "input-error"));
    control.addEventListener("input", () => {
      try {
        this.set(key, parse(control.value));
        message.textContent = "";
      } catch (error) {
        message.textContent = errorMessage(error);
      }
      control.setCustomValidity(message.textContent);
      this.form.onchange();
    });
    return element;
  }

  /**
   * @param {keyof T & string} key
   * @param {string} label
   * @param {InputProps} props
   */
  text(key, label, { hint, ...props } = {}) {
    return this.typed(key, label, input("", String(this.values[key] ?? ""), props), { hint });
  }

  /**
   * @param {keyof T & string} key
   * @param {string} label
   * @param {InputProps} props
   */
  number(key, label, { hint, ...props } = {}) {
    const control = numberInput("", /** @type {number} */ (this.values[key]), props);
    return this.typed(key, label, control, { hint, parse: (text) => parseNumber(text, label) });
  }

  /**
   * @param {keyof T & string} key
   * @param {string} label
   * @param {Options} options
   * @param {{other?: string, set?: (value: string) => unknown, value?: string}} extras `other` is
   *   the hint for typing a value that is no option.
   */
  choice(key, label, options, extras = {}) {
    const { other, set = (chosen) => this.set(key, chosen) } = extras;
    const value = extras.value ?? String(this.values[key] ?? "");
    /** @type {Options} */
    const typing = other ? [[OTHER, "Other…"]] : [];
    const control = select("", [...including(options, value), ...typing], value);
    control.addEventListener("change", () => {
      if (control.value !== OTHER) return this.form.change(() => set(control.value));
      control.value = value;
      const text = field(label, input("text", "", { required: true }), other);
      openFormDialog(label, text, "Use it", (typed) => {
        this.form.change(() => set(typed.text.trim()));
      });
    });
    return placeFor(this.prefix + key, field(label, control));
  }

  /**
   * Selects for several values.
   * @param {keyof T & string} key
   * @param {ConstructorParameters<typeof SelectChain>[0]} choices
   * @param {string[]} values
   * @param {(values: string[]) => unknown} set
   */
  chain(key, choices, values, set = (chosen) => this.set(key, chosen)) {
    /** @type {SelectChain} */
    const chain = new SelectChain(choices, values, () => this.form.change(() => set(chain.values)));
    return placeFor(this.prefix + key, chain.element);
  }

  /**
   * @param {keyof T & string} key
   * @param {string} label
   * @param {() => unknown} whenOn Gives the property's value.
   */
  flag(key, label, whenOn = () => true) {
    const box = checkbox("", label, Boolean(this.values[key]));
    box.addEventListener("change", () =>
      this.form.change(() => this.set(key, this.values[key] ? null : whenOn())),
    );
    return placeFor(this.prefix + key, h("div", "", box));
  }
}
