// Flattens the schemas of an OpenAPI document into rows for the API reference.

/** The properties of objects that are nested deeper than this are not listed. */
const MAX_DEPTH = 2;

/** Describes schemas, following their references to the document's named schemas. */
export class SchemaReader {
  /** @param {Record<string, Schema>} namedSchemas */
  constructor(namedSchemas) {
    this.namedSchemas = namedSchemas;
  }

  /**
   * Follows a `$ref`, or takes the first non-null branch of a `oneOf`. The outer description wins.
   * @param {Schema} schema
   * @returns {Schema}
   */
  resolve(schema) {
    const target = schema.$ref
      ? this.namedSchemas[schema.$ref.split("/").pop() ?? ""]
      : schema.oneOf?.find(({ type }) => type !== "null");
    if (!target) return schema;
    const resolved = this.resolve(target);
    return { ...resolved, description: schema.description || resolved.description };
  }

  /**
   * @param {Schema} schema
   * @returns {string}
   */
  typeName(schema = {}) {
    const { type, items, enum: values, allOf } = this.resolve(schema);
    if (values) return values.join(" | ");
    if (items) return `list of ${this.typeName(items)}`;
    return [type].flat().find((name) => name !== "null") ?? (allOf ? "object" : "any");
  }

  /**
   * A row for each property, including nested properties under names such as `items[].thing`.
   * @param {Schema} schema
   * @returns {PropertyRow[]}
   */
  propertyRows(schema = {}, prefix = "", depth = 0) {
    const { properties = {}, required = [], allOf = [], items } = this.resolve(schema);
    if (items) return this.propertyRows(items, `${prefix.slice(0, -1)}[].`, depth);
    const rows = allOf.flatMap((part) => this.propertyRows(part, prefix, depth));
    for (const [name, property] of Object.entries(properties)) {
      rows.push({
        name: prefix + name,
        type: this.typeName(property),
        required: required.includes(name),
        description: this.resolve(property).description,
      });
      if (depth < MAX_DEPTH)
        rows.push(...this.propertyRows(property, `${prefix}${name}.`, depth + 1));
    }
    return rows;
  }
}
