// The small components that views are built from.

import { h } from "./dom.js";
import { sleep } from "./durations.js";
import { icon } from "./icons.js";

/** @typedef {"" | "success" | "error" | "warning"} Status */

/** @param {unknown} error */
export const errorMessage = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} text
 * @param {string} className
 * @param {number} seconds
 */
function showToast(text, className, seconds) {
  const element = h("div", className, text);
  document.getElementById("toasts")?.append(element);
  sleep(seconds).then(() => element.remove());
}

/** @param {string} text */
export const toast = (text) => showToast(text, "toast", 4);

/** @param {string} text */
export const errorToast = (text) => showToast(text, "toast error", 9);

/**
 * A button that ignores clicks while its action runs, and shows a toast if the action fails.
 * @param {Child} label
 * @param {() => unknown} action
 */
export function button(label, action, className = "") {
  const onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      errorToast(errorMessage(error));
    }
    element.ariaBusy = null;
  };
  const element = h("button", { type: "button", class: `button ${className}`, onclick }, label);
  return element;
}

/**
 * A button that shows only an icon.
 * @param {import("./icons.js").IconName} iconName
 * @param {string} label The button's tooltip, and its name for screen readers.
 * @param {() => unknown} action
 */
export function iconButton(iconName, label, action, className = "quiet") {
  const element = button(icon(iconName), action, `icon-only ${className}`);
  element.ariaLabel = label;
  element.title = label;
  return element;
}

/**
 * @param {string} title
 * @param {Child} subtitle
 * @param {Child} actions
 * @param {Child[]} body
 */
export function page(title, subtitle, actions, ...body) {
  const heading = h("h1", { tabindex: -1 }, title);
  const titles = h("div", "", heading, subtitle ? h("div", "subtitle", subtitle) : null);
  return h("div", "page", h("header", "page-head", titles, h("div", "actions", actions)), body);
}

/**
 * @param {string} title
 * @param {Child} actions
 * @param {Child[]} body
 */
export function card(title, actions, ...body) {
  const header = h("header", "card-head", h("h2", "", title), h("div", "actions", actions));
  return h("section", "card", header, body);
}

/**
 * @param {Child} text
 * @param {Status} status
 */
export const badge = (text, status = "") => h("span", `badge ${status}`, text);

/** @param {StringMap} labels */
export const labelBadges = (labels) =>
  Object.entries(labels).map(([key, value]) => h("span", "label", `${key}: ${value}`));

/**
 * A message in a coloured box.
 * @param {Child} text
 * @param {Status} status
 */
export const notice = (text, status = "") =>
  h("div", { class: `notice ${status}`, role: status === "error" ? "alert" : null }, text);

/**
 * The placeholder for a list or a page that has no content.
 * @param {import("./icons.js").IconName} iconName
 * @param {string} title
 * @param {string} text
 * @param {Child} [action]
 */
export function emptyState(iconName, title, text, action) {
  return h("div", "empty", icon(iconName), h("strong", "", title), h("p", "", text), action);
}

export const loading = () =>
  h("div", { class: "loading", role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

/**
 * The placeholder for content that failed to load.
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function errorState(error, retry) {
  const retryButton = button("Try again", retry);
  const content = emptyState(
    "alerts",
    "This could not be loaded",
    errorMessage(error),
    retryButton,
  );
  return h("div", { role: "alert" }, content);
}

/**
 * @param {string} currentName
 * @param {{name: string, text: string, href: string}[]} entries
 */
export function tabs(currentName, entries) {
  const links = entries.map(({ name, text, href }) =>
    h("a", { href, "aria-current": name === currentName && "page" }, text),
  );
  return h("nav", "tabs", links);
}

/**
 * A block of text with a Copy button.
 * @param {string} text
 * @param {string} label The block's name for screen readers.
 */
export function copyable(text, label) {
  const code = h("pre", { tabindex: 0, "aria-label": label }, text);
  const copy = async () => {
    // Browsers offer the clipboard API only on HTTPS and on localhost.
    if (!navigator.clipboard) return getSelection()?.selectAllChildren(code);
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  return h("div", "copyable", code, button("Copy", copy, "small"));
}

/**
 * Runs `task` at an interval while the tab is visible, until `signal` aborts. Failures are ignored.
 * @param {AbortSignal} signal
 * @param {number} seconds
 * @param {() => Promise<unknown>} task
 */
export async function poll(signal, seconds, task) {
  while (!signal.aborted) {
    await sleep(seconds);
    if (!signal.aborted && !document.hidden) await task().catch(() => {});
  }
}
