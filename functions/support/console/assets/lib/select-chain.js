// Selects for a value that may be none of the options, and for several values.

import { h, setChildren } from "./dom.js";
import { field, select } from "./forms.js";

/** @typedef {[value: string, text: string][]} Options */

/**
 * Adds the present value if it is no option, so that the form shows what is in effect.
 * @param {Options} options
 * @param {string} value
 * @returns {Options}
 */
export const including = (options, value) =>
  !value || options.some(([other]) => other === value) ? options : [...options, [value, value]];

/** Selects for several of `options`. Choosing one adds a select for the next. */
export class SelectChain {
  element = h("div", "contents");

  /**
   * @param {{label: string, nextLabel: string, alone: Options, options: Options}} choices `alone`
   *   has the options of the first select that cannot be combined with others.
   * @param {string[]} values
   * @param {() => unknown} onchange
   */
  constructor(choices, values, onchange) {
    this.choices = choices;
    this.values = values;
    this.onchange = onchange;
    this.render();
  }

  get isAlone() {
    return !this.values.length || this.choices.alone.some(([value]) => value === this.values[0]);
  }

  render() {
    const { label, nextLabel, alone, options } = this.choices;
    const hasNext = !this.isAlone && this.values.length < options.length;
    const slots = hasNext || !this.values.length ? [...this.values, ""] : this.values;
    const fields = slots.map((value, position) => {
      const unused = options.filter(([other]) => other === value || !this.values.includes(other));
      /** @type {Options} */
      const leading = position ? [["", "–"]] : alone;
      const control = select("", including([...leading, ...unused], value), value);
      control.addEventListener("change", () => this.set(position, control.value));
      return field(position ? nextLabel : label, control);
    });
    setChildren(this.element, fields);
  }

  /**
   * @param {number} position
   * @param {string} value
   */
  set(position, value) {
    const values = [...this.values];
    values[position] = value;
    this.values = values;
    this.values = (this.isAlone ? values.slice(0, 1) : values).filter(Boolean);
    this.render();
    this.element.querySelectorAll("select")[position]?.focus();
    this.onchange();
  }
}
