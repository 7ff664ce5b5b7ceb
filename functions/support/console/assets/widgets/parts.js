// The small elements that several kinds of widget share.

import { h, setChildren } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

/**
 * Replaces an element's children. If one with a `data-key` had the focus, its successor gets it.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function redraw(element, ...children) {
  const focused = document.activeElement;
  const key = element.contains(focused) ? focused?.getAttribute("data-key") : null;
  setChildren(element, children);
  const successor = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * @param {import("../lib/icons.js").IconName} iconName
 * @param {string} title
 * @param {string} reason
 */
export const emptyWidget = (iconName, title, reason, status = "") =>
  h("div", `drawing-empty ${status}`, icon(iconName), h("strong", "", title), h("p", "", reason));

export const noThings = () =>
  emptyWidget("things", "No things", "No thing that you can see matches this selection.");

/**
 * Says why a reply has no figure.
 * @param {Widget} widget
 * @param {WidgetReply} reply
 */
export function noFigures({ kind, fn, queries }, { items, warnings, from, to }) {
  const coversRange = queries || fn || kind === "line" || kind === "bar";
  if (coversRange && from && from === to) {
    const reason = "These dates are outside those that are shared with you.";
    return emptyWidget("analysis", "Nothing to show", reason);
  }
  if (queries && warnings?.length) return emptyWidget("analysis", "No result", warnings[0]);
  if (coversRange) {
    return emptyWidget("analysis", "No readings", "There are no readings in this range.");
  }
  if (!items.length) return noThings();
  return emptyWidget("analysis", "No readings", "These fields have not been reported yet.");
}

/**
 * A thing's name, as a link if the reader can open its page.
 * @param {WidgetHost} host
 * @param {string | undefined} thing
 * @param {string} name
 * @param {string} [key] Tells the link from the widget's other links.
 */
export function thingLink(host, thing, name, key = thing) {
  const href = thing && host.thingHref(thing);
  return href ? h("a", { class: "row-link", href, "data-key": key }, name) : h("b", "", name);
}

/**
 * Sets an element's CSS variables. The content security policy forbids `style` attributes.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Record<string, string | number>} variables
 */
export function withVariables(element, variables) {
  for (const [name, value] of Object.entries(variables)) {
    element.style.setProperty(`--${name}`, String(value));
  }
  return element;
}

/** The classes `c0` to `c11` set `--series`. */
export const SERIES_COLOURS = 12;

/**
 * Says that a list was cut, or gives false if it was not.
 * @param {number} shown
 * @param {number} total
 */
export const cutNote = (shown, total) =>
  shown < total &&
  h("small", "drawing-cut", `Showing ${shown.toLocaleString()} of ${total.toLocaleString()}.`);

/**
 * Makes `content` the only child of `element`. If it already is, it keeps its focus and scrolling.
 * @param {HTMLElement} element
 * @param {HTMLElement} content
 */
export function show(element, content) {
  if (element.firstChild !== content) setChildren(element, content);
}
