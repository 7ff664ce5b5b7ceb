// The API reference, from openapi.json.

import { getJson } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { input } from "../lib/forms.js";
import { card, emptyState, page, table } from "../lib/ui.js";

/** @typedef {{name: string, type: string, required?: boolean, description?: string}} Row */

const ORDER = [
  "users",
  "domains",
  "memberships",
  "things",
  "metrics",
  "alerts",
  "adapters",
  "console",
];

/**
 * Text in which backticks mark code.
 * @param {string} text
 */
const prose = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? h("code", "", part) : part));

class Schemas {
  /** @param {Record<string, Schema>} named */
  constructor(named) {
    this.named = named;
  }

  /**
   * Without its reference, and without its choice of null.
   * @param {Schema} schema
   * @returns {Schema}
   */
  resolve(schema) {
    const inner = schema.$ref
      ? this.named[schema.$ref.split("/").pop() ?? ""]
      : schema.oneOf?.find(({ type }) => type !== "null");
    return inner
      ? { ...this.resolve(inner), ...(schema.description && { description: schema.description }) }
      : schema;
  }

  /** @param {Schema} schema @returns {string} */
  type(schema = {}) {
    const { type, items, enum: values, allOf } = this.resolve(schema);
    if (values) return values.join(" | ");
    return items
      ? `list of ${this.type(items)}`
      : ([type].flat().find((name) => name !== "null") ?? (allOf ? "object" : "any"));
  }

  /**
   * Its properties, with those of the objects in them.
   * @param {Schema} schema
   * @returns {Row[]}
   */
  rows(schema = {}, prefix = "", depth = 0) {
    const { properties = {}, required = [], allOf = [], items } = this.resolve(schema);
    if (items) return this.rows(items, `${prefix.slice(0, -1)}[].`, depth);
    const own = Object.entries(properties).flatMap(([name, property]) => [
      {
        name: prefix + name,
        type: this.type(property),
        required: required.includes(name),
        description: this.resolve(property).description,
      },
      ...(depth < 2 ? this.rows(property, `${prefix}${name}.`, depth + 1) : []),
    ]);
    return [...allOf.flatMap((part) => this.rows(part, prefix, depth)), ...own];
  }
}

/** @param {string} title @param {Row[]} rows */
function section(title, rows) {
  /** @type {import("../lib/ui.js").Column<Row>[]} */
  const columns = [
    ["Name", (row) => [h("code", "", row.name), row.required && h("small", "", " required")]],
    ["Type", (row) => row.type],
    ["Meaning", (row) => prose(row.description)],
  ];
  return [h("h3", "", prose(title)), rows.length > 0 && h("div", "card", table(columns, rows))];
}

/** @param {Operation} operation @param {Schemas} schemas */
function details({ description, parameters = [], requestBody, responses }, schemas) {
  /** @param {Record<string, {schema?: Schema}>} content */
  const json = (content = {}) => schemas.rows(content["application/json"]?.schema);
  const query = parameters.filter((parameter) => parameter.in === "query");
  return h(
    "div",
    "stack",
    description && h("p", "", prose(description)),
    query.length > 0 &&
      section(
        "Parameters",
        query.map((parameter) => ({ ...parameter, type: schemas.type(parameter.schema) })),
      ),
    requestBody &&
      section(`Body: ${Object.keys(requestBody.content).join(", ")}`, json(requestBody.content)),
    Object.entries(responses)
      .filter(([status]) => status !== "default")
      .map(([status, reply]) =>
        section(
          `Reply ${status}: ${reply.description}`,
          json(reply.content).map((row) => ({ ...row, required: false })),
        ),
      ),
  );
}

export async function view() {
  /** @type {{paths: Record<string, Record<string, Operation>>, components: {schemas: Record<string, Schema>}}} */
  const { paths, components } = await getJson("/openapi.json");
  const [schemas, list] = [new Schemas(components.schemas), h("div", "stack")];
  const entries = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => {
      const head = h(
        "summary",
        "",
        h("span", `method ${method}`, method.toUpperCase()),
        h("code", "", path),
        h("span", "muted", prose(operation.summary)),
      );
      /** @type {HTMLElement} */
      const element = h(
        "details",
        {
          class: "operation",
          ontoggle: () =>
            element.childElementCount === 1 && element.append(details(operation, schemas)),
        },
        head,
      );
      return { tag: operation.tags[0], text: head.textContent?.toLowerCase() ?? "", element };
    }),
  );
  const search = input("q", "", {
    type: "search",
    placeholder: "Search operations",
    "aria-label": "Search operations",
    oninput: draw,
  });
  function draw() {
    const found = entries.filter(({ text }) => text.includes(search.value.toLowerCase()));
    const tags = [...new Set(found.map(({ tag }) => tag))].sort(
      (a, b) => ORDER.indexOf(a) - ORDER.indexOf(b),
    );
    const cards = tags.map((name) =>
      card(
        name[0].toUpperCase() + name.slice(1),
        null,
        found.filter(({ tag }) => tag === name).map(({ element }) => element),
      ),
    );
    setChildren(
      list,
      found.length ? cards : emptyState("api", "Nothing matches", "Try a part of a path."),
    );
  }
  draw();
  const about = prose(
    "Send `Authorization: Bearer TOKEN`. A list goes on while its `next` is not null. An error has a stable `code`, and a `detail` that names the cause.",
  );
  return page(
    "API reference",
    about,
    h("a", { class: "button", href: "/openapi.json" }, "openapi.json"),
    h("div", "toolbar unpadded", search),
    list,
  );
}
