// Loads stylesheets that only some pages need.

import { h } from "./dom.js";

/** @type {Map<string, Promise<unknown>>} */
const stylesheets = new Map();

/**
 * Adds a stylesheet to the page once, and resolves when it applies. A failed download is tried
 * again by the next call.
 * @param {string} path The path within `assets`.
 */
export function loadStylesheet(path) {
  const loaded =
    stylesheets.get(path) ??
    new Promise((resolve, reject) => {
      const onerror = () => {
        stylesheets.delete(path);
        link.remove();
        reject(new Error("Part of the console failed to load. Reload the page."));
      };
      const href = new URL(`../${path}`, import.meta.url).href;
      const link = h("link", { rel: "stylesheet", href, onload: resolve, onerror });
      document.head.append(link);
    });
  stylesheets.set(path, loaded);
  return loaded;
}
