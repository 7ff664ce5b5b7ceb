// Tables of items, with or without pagination.

import { getJson } from "./api.js";
import { h, setChildren } from "./dom.js";
import { button } from "./ui.js";

const ROWS_PER_PAGE = 50;

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T} item
 */
function tableRow(columns, item) {
  const cells = columns.map(([heading, renderCell]) =>
    h("td", { "data-label": heading }, h("div", heading ? "" : "actions", renderCell(item))),
  );
  return h("tr", "", cells);
}

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} items
 * @param {Child} [whenEmpty]
 */
export function table(columns, items, whenEmpty) {
  if (!items.length && whenEmpty) return whenEmpty;
  const headings = columns.map(([heading]) =>
    h("th", { scope: "col" }, heading || h("span", "visually-hidden", "Actions")),
  );
  const rows = items.map((item) => tableRow(columns, item));
  const head = h("thead", "", h("tr", "", headings));
  return h("div", "table", h("table", "", head, h("tbody", "", rows)));
}

/**
 * A table of an API list, with a button that fetches the next page.
 * @template T
 * @param {string} path
 * @param {QueryParams} params
 * @param {Column<T>[]} columns
 * @param {Child} whenEmpty
 * @param {(items: T[]) => Promise<void>} [prepare] Loads what the cells of a page's items need.
 */
export async function pagedTable(path, params, columns, whenEmpty, prepare) {
  const container = h("div");
  /**
   * @param {T[]} earlierItems
   * @param {string | null} cursor
   */
  const loadPage = async (earlierItems, cursor) => {
    /** @type {Page<T>} */
    const page = await getJson(path, { ...params, limit: ROWS_PER_PAGE, cursor });
    await prepare?.(page.items);
    const items = [...earlierItems, ...page.items];
    const loadNext = () => loadPage(items, page.next);
    const footer = page.next && h("div", "card-foot", button("Show more", loadNext));
    setChildren(container, table(columns, items, !page.next && whenEmpty), footer);
  };
  await loadPage([], null);
  return container;
}
