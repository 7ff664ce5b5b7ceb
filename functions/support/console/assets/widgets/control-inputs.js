// The switch, slider and button of a `control` widget.

import { h } from "../lib/dom.js";
import { formatWithSettings } from "../lib/fields.js";

/** Arrow keys change a slider step by step, and only the last step should be sent. */
const SLIDER_PAUSE_MS = 400;

/**
 * @typedef {object} ControlInput
 * @property {Child} elements
 * @property {HTMLButtonElement | HTMLInputElement} control The element that the reader operates.
 * @property {(value: unknown) => void} show
 * @typedef {(widget: Widget, send: (value: unknown) => void) => ControlInput} InputFactory
 */

/**
 * @param {unknown} a
 * @param {unknown} b
 */
const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * A value of the state in words.
 * @param {Widget} widget
 * @param {unknown} value
 */
export function describeValue({ control, unit, decimals }, value) {
  if (value === undefined || value === null) return "–";
  if (control?.input !== "slider") {
    if (isSame(value, control?.on ?? true)) return "On";
    if (isSame(value, control?.off ?? false)) return "Off";
  }
  return formatWithSettings(value, { unit, decimals });
}

/** @type {InputFactory} */
function switchInput(widget, send) {
  const { on = true, off = false } = widget.control ?? {};
  /** @type {() => void} */
  const onclick = () => send(control.getAttribute("aria-checked") === "true" ? off : on);
  const control = h("button", { type: "button", class: "drawing-switch", role: "switch", onclick });
  const text = h("b");
  /** @param {unknown} value */
  function show(value) {
    control.setAttribute("aria-checked", String(isSame(value, on)));
    text.textContent = describeValue(widget, value);
  }
  return { elements: [text, control], control, show };
}

/** @type {InputFactory} */
function sliderInput(widget, send) {
  const { min = 0, max = 100, step = 1 } = widget.control ?? {};
  const text = h("b");
  let isMoving = false;
  let timer = 0;
  const oninput = () => {
    clearTimeout(timer);
    isMoving = true;
    text.textContent = describeValue(widget, control.valueAsNumber);
  };
  const onchange = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      isMoving = false;
      send(control.valueAsNumber);
    }, SLIDER_PAUSE_MS);
  };
  // A drag that ends where it began fires no `change`.
  const onpointerup = () => isMoving && onchange();
  const control = h("input", { type: "range", min, max, step, oninput, onchange, onpointerup });
  /** @param {unknown} value */
  function show(value) {
    if (isMoving) return;
    control.valueAsNumber = typeof value === "number" ? value : min;
    text.textContent = describeValue(widget, value);
  }
  return { elements: [control, text], control, show };
}

/** @type {InputFactory} */
function buttonInput(widget, send) {
  const onclick = () => send(widget.control?.on ?? true);
  const control = h(
    "button",
    { type: "button", class: "button primary", onclick },
    widget.title ?? "Send",
  );
  return { elements: control, control, show() {} };
}

export const INPUTS = { switch: switchInput, slider: sliderInput, button: buttonInput };
