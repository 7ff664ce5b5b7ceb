// Builds DOM elements. Strings always become text nodes, so user input is never parsed as HTML.

/**
 * Attributes, and event listeners under names such as `onclick`.
 * @typedef {Record<string, AttributeValue | ((event: never) => unknown)>} Props
 * @typedef {string | number | boolean | null | undefined} AttributeValue
 */

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function toNodes(child) {
  if (Array.isArray(child)) return child.flatMap(toNodes);
  if (child === false || child === null || child === undefined) return [];
  return [child instanceof Node ? child : String(child)];
}

/**
 * Replaces an element's children, and returns the element.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren(...toNodes(children));
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Props | string} propsOrClass
 */
function setProps(element, propsOrClass) {
  const props = typeof propsOrClass === "string" ? { class: propsOrClass || null } : propsOrClass;
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), /** @type {EventListener} */ (value));
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return element;
}

/**
 * Creates an HTML element.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Props | string} propsOrClass
 * @param {Child[]} children
 */
export function h(tag, propsOrClass = "", ...children) {
  return setChildren(setProps(document.createElement(tag), propsOrClass), children);
}

/**
 * Creates an SVG element.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Props | string} propsOrClass
 * @param {Child[]} children
 */
export function svg(tag, propsOrClass, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return setChildren(setProps(element, propsOrClass), children);
}
