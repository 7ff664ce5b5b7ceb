// The API reference, which is rendered from the OpenAPI document.

import { getJson } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { searchInput } from "../lib/forms.js";
import { PATHS } from "../lib/paths.js";
import { SchemaReader } from "../lib/schemas.js";
import { table } from "../lib/tables.js";
import { card, emptyState, page } from "../lib/ui.js";

/** @typedef {{tag: string, searchText: string, element: HTMLElement}} OperationEntry */

const TAG_ORDER = [
  "users",
  "domains",
  "memberships",
  "things",
  "metrics",
  "alerts",
  "adapters",
  "console",
];

const INTRODUCTION =
  "Send `Authorization: Bearer TOKEN`. A list has more pages while its `next` is not null. " +
  "An error has a stable `code`, and a `detail` that names the cause.";

/**
 * Renders the parts of a text that are between backticks as code.
 * @param {string} text
 */
const withCodeSpans = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? h("code", "", part) : part));

/**
 * @param {string} title
 * @param {PropertyRow[]} rows
 */
function propertySection(title, rows) {
  /** @type {Column<PropertyRow>[]} */
  const columns = [
    ["Name", (row) => [h("code", "", row.name), row.required && h("small", "", " required")]],
    ["Type", (row) => row.type],
    ["Meaning", (row) => withCodeSpans(row.description)],
  ];
  return [
    h("h3", "", withCodeSpans(title)),
    rows.length > 0 && h("div", "card", table(columns, rows)),
  ];
}

/**
 * @param {Operation} operation
 * @param {SchemaReader} schemas
 */
function operationDetails({ description, parameters = [], requestBody, responses }, schemas) {
  /** @param {Record<string, {schema?: Schema}>} content */
  const jsonRows = (content = {}) => schemas.propertyRows(content["application/json"]?.schema);
  const queryRows = parameters
    .filter((parameter) => parameter.in === "query")
    .map((parameter) => ({ ...parameter, type: schemas.typeName(parameter.schema) }));
  const replySections = Object.entries(responses)
    .filter(([status]) => status !== "default")
    .map(([status, reply]) => {
      const rows = jsonRows(reply.content).map((row) => ({ ...row, required: false }));
      return propertySection(`Reply ${status}: ${reply.description}`, rows);
    });
  const body = requestBody?.content;
  return h(
    "div",
    "stack",
    description && h("p", "", withCodeSpans(description)),
    queryRows.length > 0 && propertySection("Parameters", queryRows),
    body && propertySection(`Body: ${Object.keys(body).join(", ")}`, jsonRows(body)),
    replySections,
  );
}

/**
 * A collapsed operation. Its details are rendered when it is first expanded.
 * @param {string} method
 * @param {string} path
 * @param {Operation} operation
 * @param {SchemaReader} schemas
 * @returns {OperationEntry}
 */
function operationEntry(method, path, operation, schemas) {
  const summary = h(
    "summary",
    "",
    h("span", `method ${method}`, method.toUpperCase()),
    h("code", "", path),
    h("span", "muted", withCodeSpans(operation.summary)),
  );
  const element = h("details", "operation", summary);
  const renderDetails = () => element.append(operationDetails(operation, schemas));
  element.addEventListener("toggle", renderDetails, { once: true });
  return { tag: operation.tags[0], searchText: summary.textContent?.toLowerCase() ?? "", element };
}

/**
 * A card for each tag that has matching operations.
 * @param {OperationEntry[]} entries
 * @param {string} query
 */
function searchResults(entries, query) {
  const matches = entries.filter(({ searchText }) => searchText.includes(query.toLowerCase()));
  if (!matches.length) return emptyState("api", "Nothing matches", "Try part of a path.");
  const tags = [...new Set(matches.map(({ tag }) => tag))];
  tags.sort((a, b) => TAG_ORDER.indexOf(a) - TAG_ORDER.indexOf(b));
  return tags.map((tag) => {
    const elements = matches.filter((entry) => entry.tag === tag).map(({ element }) => element);
    return card(tag[0].toUpperCase() + tag.slice(1), null, elements);
  });
}

export async function view() {
  /** @type {OpenApiDocument} */
  const { paths, components } = await getJson(PATHS.openapi);
  const schemas = new SchemaReader(components.schemas);
  const entries = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) =>
      operationEntry(method, path, operation, schemas),
    ),
  );
  const results = h("div", "stack", searchResults(entries, ""));
  /** @type {HTMLInputElement} */
  const search = searchInput("Search operations", "", () =>
    setChildren(results, searchResults(entries, search.value)),
  );
  return page(
    "API reference",
    withCodeSpans(INTRODUCTION),
    h("a", { class: "button", href: PATHS.openapi }, "openapi.json"),
    h("div", "toolbar unpadded", search),
    results,
  );
}
