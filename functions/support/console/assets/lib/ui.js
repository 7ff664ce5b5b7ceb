// The parts that views are made of.

import { getJson } from "./api.js";
import { h, icon, setChildren } from "./dom.js";

/** @param {unknown} error */
export const errorMessage = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export function toast(text, isError = false) {
  const note = h("div", isError ? "toast error" : "toast", text);
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), isError ? 9000 : 4000);
}

/**
 * It is busy while its action runs, and shows a failure.
 * @param {Child} label
 * @param {() => unknown} action
 */
export function button(label, action, kind = "") {
  const onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(errorMessage(error), true);
    }
    element.ariaBusy = null;
  };
  const element = h("button", { type: "button", class: `button ${kind}`, onclick }, label);
  return element;
}

/** @param {string} title @param {Child} about @param {Child} actions @param {Child[]} body */
export function page(title, about, actions, ...body) {
  const heading = h(
    "div",
    "",
    h("h1", { tabindex: -1 }, title),
    about ? h("div", "subtitle", about) : null,
  );
  return h("div", "page", h("header", "page-head", heading, h("div", "actions", actions)), body);
}

/** @param {string} title @param {Child} actions @param {Child[]} body */
export function card(title, actions, ...body) {
  return h(
    "section",
    "card",
    h("header", "card-head", h("h2", "", title), h("div", "actions", actions)),
    body,
  );
}

/** @param {Child} text @param {"" | "success" | "error" | "warning"} tone */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {StringMap} labels */
export const labelBadges = (labels) =>
  Object.entries(labels).map(([key, value]) => h("span", "label", `${key}: ${value}`));

/** @param {Child} text @param {"" | "success" | "error" | "warning"} tone */
export const notice = (text, tone = "") =>
  h("div", { class: `notice ${tone}`, role: tone === "error" ? "alert" : null }, text);

/** @param {import("./dom.js").Icon} symbol @param {string} title @param {string} text @param {Child} [action] */
export function emptyState(symbol, title, text, action) {
  return h("div", "empty", icon(symbol), h("strong", "", title), h("p", "", text), action);
}

export const loading = () =>
  h("div", { class: "loading", role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

/** @param {unknown} error @param {() => unknown} retry */
export function errorState(error, retry) {
  return h(
    "div",
    { role: "alert" },
    emptyState(
      "alerts",
      "This could not be loaded",
      errorMessage(error),
      button("Try again", retry),
    ),
  );
}

/**
 * A heading and a cell. One with no heading holds buttons.
 * @template T
 * @typedef {[string, (item: T) => Child]} Column
 */

/** @template T @param {Column<T>[]} columns @param {T[]} items @param {Child} [whenEmpty] */
export function table(columns, items, whenEmpty) {
  if (!items.length && whenEmpty) return whenEmpty;
  const head = columns.map(([name]) =>
    h("th", { scope: "col" }, name || h("span", "visually-hidden", "Actions")),
  );
  /** @param {T} item */
  const row = (item) =>
    h(
      "tr",
      "",
      columns.map(([name, cell]) =>
        h("td", { "data-label": name }, h("div", name ? "" : "actions", cell(item))),
      ),
    );
  return h(
    "div",
    "table",
    h("table", "", h("thead", "", h("tr", "", head)), h("tbody", "", items.map(row))),
  );
}

/**
 * A list of any length, a page at a time.
 * @template T
 * @param {string} path
 * @param {QueryParams} params
 * @param {Column<T>[]} columns
 * @param {Child} whenEmpty
 */
export async function pagedTable(path, params, columns, whenEmpty) {
  const box = h("div");
  /** @param {T[]} before @param {string | null} cursor */
  const load = async (before, cursor) => {
    /** @type {Page<T>} */
    const found = await getJson(path, { ...params, limit: 50, cursor });
    const items = [...before, ...found.items];
    const more =
      found.next &&
      h(
        "div",
        "card-foot",
        button("Show more", () => load(items, found.next)),
      );
    setChildren(box, table(columns, items, !found.next && whenEmpty), more);
  };
  await load([], null);
  return box;
}

/**
 * @param {string} current
 * @param {[string, string, string][]} entries Each with its name, its text and its address.
 */
export function tabs(current, entries) {
  return h(
    "nav",
    "tabs",
    entries.map(([name, text, href]) =>
      h("a", { href, "aria-current": name === current && "page" }, text),
    ),
  );
}

/**
 * Text to paste elsewhere.
 * @param {string} text
 * @param {string} what
 */
export function copyable(text, what) {
  const code = h("pre", { tabindex: 0, "aria-label": what }, text);
  const copy = async () => {
    // There is no clipboard on plain HTTP, other than on localhost.
    if (!navigator.clipboard) return getSelection()?.selectAllChildren(code);
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  return h("div", "copyable", code, button("Copy", copy, "small"));
}

/**
 * Runs `work` again and again while the tab is in sight, until `signal`.
 * @param {AbortSignal} signal
 * @param {number} seconds
 * @param {() => Promise<unknown>} work
 */
export async function poll(signal, seconds, work) {
  while (!signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (!signal.aborted && !document.hidden) await work().catch(() => {});
  }
}
