// A domain's rules, and their editor.

import { listAll, parseJson, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import {
  checkboxes,
  checkedNames,
  field,
  formatPairs,
  input,
  NAME_HINT,
  NAME_PROPS,
  openConfirmDialog,
  openFormDialog,
  parsePairs,
  select,
  splitWords,
  textarea,
} from "../lib/forms.js";
import { badge, button, emptyState, labelBadges, page, table, toast } from "../lib/ui.js";

const KINDS = /** @type {const} */ (["above", "below", "equals", "silent_for"]);

/** @param {Rule} rule */
const kindOf = (rule) => KINDS.find((kind) => rule[kind] !== undefined) ?? "above";

/**
 * A number or a boolean if it reads as one, and else text. Quotes make it text.
 * @param {string} text
 */
function literal(text) {
  try {
    return parseJson(text);
  } catch {
    return text || null;
  }
}

/** @param {unknown} value */
const written = (value) =>
  typeof value === "string" && literal(value) === value ? value : (JSON.stringify(value) ?? "");

/** @param {Rule} rule */
function describe(rule) {
  const more = {
    for: rule.for,
    "clears at": written(rule.clear_at),
    "clears after": rule.clear_for,
    "repeats every": rule.repeat_every,
  };
  const details = Object.entries(more)
    .filter(([, value]) => value)
    .map((pair) => pair.join(" "));
  return [
    `${rule.field ?? ""} ${kindOf(rule).replace("_", " ")} ${written(rule[kindOf(rule)])}`,
    h("small", "block", details.join(", ")),
  ];
}

/** @param {DomainContext} context @param {Rule[]} rules @param {Rule} [old] */
async function edit(context, rules, old) {
  const rule = old ?? { name: "", things: [], labels: {}, channels: [] };
  /**
   * Only admins may list them.
   * @type {Channel[] | null}
   */
  const channels = context.can("admin") ? await listAll(`${context.api}/channels`) : null;
  const kind = select(
    "kind",
    [
      ["above", "is above"],
      ["below", "is below"],
      ["equals", "equals"],
      ["silent_for", "is silent for"],
    ],
    kindOf(rule),
    { onchange: adapt },
  );
  const watched = input("field", rule.field, { placeholder: "temperature" });
  const limit = input("limit", written(rule[kindOf(rule)]), { required: true });
  const [hold, clearAt] = [
    input("for", rule.for, { placeholder: "10m" }),
    input("clear_at", written(rule.clear_at)),
  ];
  function adapt() {
    hold.disabled = kind.value === "silent_for";
    watched.required = !hold.disabled;
    clearAt.disabled = !["above", "below"].includes(kind.value);
    limit.placeholder = hold.disabled ? "15m" : "8";
  }
  adapt();
  const fields = [
    !old && field("Name", input("name", "", { ...NAME_PROPS, placeholder: "too-warm" }), NAME_HINT),
    h(
      "div",
      "columns narrow",
      field("Field", watched),
      field("Condition", kind),
      field("Limit", limit),
    ),
    h(
      "div",
      "columns narrow",
      field("For at least", hold),
      field("Clears at", clearAt),
      field("Clears after", input("clear_for", rule.clear_for, { placeholder: "5m" })),
      field("Repeat every", input("repeat_every", rule.repeat_every, { placeholder: "1h" })),
    ),
    h(
      "div",
      "columns",
      field(
        "Only these labels",
        textarea("labels", formatPairs(rule.labels), 2),
        "One “key: value” a line.",
      ),
      field(
        "Only these things",
        textarea("things", rule.things.join(" "), 2),
        "With neither, it covers every thing.",
      ),
    ),
    channels
      ? checkboxes(
          "Notify",
          "channel ",
          channels.map(({ name }) => name),
          rule.channels,
          "There is no channel yet, so it shows only here.",
        )
      : field(
          "Notify",
          input("channels", rule.channels.join(" ")),
          "Names of channels that an admin has made.",
        ),
  ];
  openFormDialog(old ? `Edit ${old.name}` : "Add a rule", fields, "Save", async (values) => {
    if (rules.some(({ name }) => name === values.name))
      throw new Error("A rule has this name already.");
    /** @type {Rule} */
    const saved = await sendJson("PUT", `${context.api}/rules/${old?.name ?? values.name}`, {
      ...Object.fromEntries(
        ["field", "for", "clear_for", "repeat_every"].map((name) => [name, values[name] || null]),
      ),
      [values.kind]: literal(values.limit),
      clear_at: literal(values.clear_at ?? ""),
      labels: parsePairs(values.labels, rule.labels),
      things: splitWords(values.things),
      channels: channels ? checkedNames(values, "channel ") : splitWords(values.channels),
    });
    for (const warning of saved.warnings?.slice(0, 3) ?? []) toast(warning, true);
    await context.refresh();
  }).classList.add("wide");
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {Rule[]} */
  const rules = await listAll(`${context.api}/rules`);
  /** @param {Rule} rule */
  const remove = ({ name }) =>
    openConfirmDialog(
      `Delete the rule ${name}?`,
      "Its alerts end, and nobody is told of this again. The history stays.",
      "Delete it",
      () => sendJson("DELETE", `${context.api}/rules/${name}`).then(() => context.refresh()),
    );
  /** @type {import("../lib/ui.js").Column<Rule>[]} */
  const columns = [
    ["Rule", (rule) => h("b", "", rule.name)],
    ["Fires when", describe],
    [
      "Covers",
      ({ labels, things }) =>
        h(
          "div",
          "badges",
          labelBadges(labels),
          things.length > 5
            ? `${things.length} things`
            : things.join(", ") || (!Object.keys(labels).length && "Every thing"),
        ),
    ],
    ["Notifies", (rule) => rule.channels.join(", ") || badge("Nobody", "warning")],
  ];
  if (context.can("editor"))
    columns.push([
      "",
      (rule) => [
        button("Edit", () => edit(context, rules, rule), "small"),
        button("Delete", () => remove(rule), "small quiet"),
      ],
    ]);
  return page(
    "Rules",
    "What counts as wrong, and who hears of it.",
    context.can("editor") && button("Add a rule", () => edit(context, rules), "primary"),
    h(
      "div",
      "card",
      table(
        columns,
        rules,
        emptyState(
          "rules",
          "No rules yet",
          "A rule watches a value, or notices when a thing falls silent.",
        ),
      ),
    ),
  );
}
