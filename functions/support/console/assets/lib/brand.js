// The name, colour and logo under which the console appears.

import { accentsOf } from "./accent.js";
import { getJson } from "./api.js";
import { h } from "./dom.js";
import { MINUTE_MS } from "./durations.js";
import { domainPaths, PATHS } from "./paths.js";

const PRODUCT_NAME = "Thingstead";
const PRODUCT_LOGO = new URL("../logo.svg", import.meta.url).href;

/** @type {Map<string, {fetchedAt: number, brand: Promise<Brand>}>} */
const brandsByPath = new Map();
/** @type {Brand} */
let applied = {};

/**
 * The brand of a domain, or with null the installation's default. It never fails, because a page
 * is usable without its brand, and the portal function need not be deployed.
 * @param {string | null} [domainName]
 * @returns {Promise<Brand>}
 */
export function loadBrand(domainName) {
  const path = domainName ? domainPaths(encodeURIComponent(domainName)).brand : PATHS.brand;
  const known = brandsByPath.get(path);
  if (known && Date.now() - known.fetchedAt < MINUTE_MS) return known.brand;
  /** @type {Promise<Brand>} */
  const brand = getJson(path).catch(() => known?.brand ?? {});
  brandsByPath.set(path, { fetchedAt: Date.now(), brand });
  return brand;
}

/** Makes `loadBrand` ask the server again. */
export const forgetBrands = () => brandsByPath.clear();

/**
 * Gives an element and its content the accents of a colour, or without one those of its parent.
 * @param {HTMLElement} element
 * @param {string | null} [colour]
 */
export function setAccent(element, colour) {
  const accents = colour ? accentsOf(colour) : null;
  // The CSP forbids `style` attributes, and allows this.
  element.style.setProperty("--accent", accents?.accent ?? null);
  element.style.setProperty("--on-accent", accents?.onAccent ?? null);
}

/**
 * Sets the page's accent colour and icon, and the brand that `windowTitle` and `brandHeading` use.
 * @param {Brand} brand
 */
export function applyBrand(brand) {
  applied = brand;
  setAccent(document.documentElement, brand.color);
  const icon = document.querySelector("link[rel=icon]");
  const href = brand.logo ?? PRODUCT_LOGO;
  if (icon?.getAttribute("href") !== href) icon?.setAttribute("href", href);
}

/**
 * The window's title: the parts that are given, and then the name of the applied brand.
 * @param {(string | null | undefined)[]} parts
 */
export const windowTitle = (...parts) =>
  [...new Set([...parts, applied.name ?? PRODUCT_NAME])].filter(Boolean).join(" · ");

/**
 * The logo and the name. A brand with only a name gets its initial in place of a logo, and a brand
 * with only a logo shows no name.
 * @param {Brand} brand
 */
export function brandHeading({ name, logo } = applied) {
  if (logo) {
    const image = h("img", { class: "brand-image", src: logo, alt: name ? "" : "Logo" });
    return h("span", "logo", image, name && h("span", "", name));
  }
  const mark = name
    ? h("span", { class: "initial", "aria-hidden": "true" }, [...name][0])
    : h("img", { src: PRODUCT_LOGO, alt: "" });
  return h("span", "logo", mark, h("span", "", name ?? PRODUCT_NAME));
}
