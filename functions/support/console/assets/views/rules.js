// A domain's alert rules, and the dialog that edits a rule.

import { listAll, sendJson } from "../lib/api.js";
import { openConfirmDialog, openFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import {
  checkboxGroup,
  checkedNames,
  field,
  formatPairs,
  input,
  NAME_HINT,
  NAME_PROPS,
  parsePairs,
  select,
  splitWords,
  textarea,
} from "../lib/forms.js";
import { itemPath } from "../lib/paths.js";
import { table } from "../lib/tables.js";
import { badge, button, emptyState, errorToast, labelBadges, page } from "../lib/ui.js";
import { escalationFields, escalationLines, readEscalation } from "./rule-escalation.js";
import {
  describeExceptions,
  readExceptions,
  unlessFields,
  windowFields,
} from "./rule-exceptions.js";
import { formatLimit, parseEquals, parseThreshold } from "./rule-limits.js";
import { previewFields } from "./rule-preview.js";

/**
 * Each condition's property in a rule, with its text in the editor.
 * @type {["above" | "below" | "outside" | "equals" | "silent_for", string][]}
 */
const CONDITION_OPTIONS = [
  ["above", "is above"],
  ["below", "is below"],
  ["outside", "is outside"],
  ["equals", "equals"],
  ["silent_for", "is silent for"],
];
const CHANNEL_PREFIX = "channel ";
const MAX_THINGS_NAMED = 5;
const MAX_WARNINGS_SHOWN = 3;

/** @param {Rule} rule */
const conditionOf = (rule) =>
  CONDITION_OPTIONS.find(([name]) => rule[name] !== undefined)?.[0] ?? "above";

/** @param {StringMap} values */
function parseLimit({ kind, limit, upper_limit }) {
  if (kind === "outside") {
    return [parseThreshold(limit, "Limit"), parseThreshold(upper_limit, "Upper limit")];
  }
  if (kind === "silent_for") return limit.trim();
  return kind === "equals" ? parseEquals(limit, "Limit") : parseThreshold(limit, "Limit");
}

/**
 * The inputs for when a rule fires and resolves. Inputs that the condition does not use are
 * disabled.
 * @param {Rule} rule
 */
function conditionFields(rule) {
  const condition = select("kind", CONDITION_OPTIONS, conditionOf(rule), {
    onchange: updateInputs,
  });
  const watchedField = input("field", rule.field, { placeholder: "temperature" });
  const [first, second] = rule.outside ?? [rule[conditionOf(rule)]];
  const limit = input("limit", formatLimit(first), { required: true });
  const upperLimit = input("upper_limit", formatLimit(second), {
    required: true,
    placeholder: "8",
  });
  const resolveAfter = input("resolve_after", rule.resolve_after, { placeholder: "10m" });
  const unless = unlessFields(rule);
  const minDuration = input("for", rule.for, { placeholder: "10m" });
  const clearAt = input("clear_at", formatLimit(rule.clear_at));
  function updateInputs() {
    const isSilence = condition.value === "silent_for";
    for (const control of [minDuration, resolveAfter, ...unless.querySelectorAll("input")]) {
      control.disabled = isSilence;
    }
    upperLimit.disabled = condition.value !== "outside";
    watchedField.required = !isSilence;
    clearAt.disabled = !["above", "below"].includes(condition.value);
    const example = upperLimit.disabled ? "8" : "2";
    limit.placeholder = isSilence ? "15m" : example;
  }
  updateInputs();
  return [
    h(
      "div",
      "columns narrow",
      field("Field", watchedField),
      field("Condition", condition),
      field("Limit", limit),
      field("Upper limit", upperLimit),
    ),
    h(
      "div",
      "columns narrow",
      field("For at least", minDuration),
      field("Clears at", clearAt),
      field("Clears after", input("clear_for", rule.clear_for, { placeholder: "5m" })),
      field("Repeat every", input("repeat_every", rule.repeat_every, { placeholder: "1h" })),
    ),
    unless,
    field(
      "Resolves by itself after",
      resolveAfter,
      "For a sensor that only reports events. It counts from the last event.",
    ),
    windowFields(rule),
  ];
}

/** @param {Rule} rule */
function coverageFields(rule) {
  const labels = textarea("labels", formatPairs(rule.labels), 2);
  const things = textarea("things", rule.things.join(" "), 2);
  return h(
    "div",
    "columns",
    field("Only these labels", labels, "One “key: value” per line."),
    field("Only these things", things, "Leave both boxes empty to cover every thing."),
  );
}

/**
 * Only admins may list channels, so admins get checkboxes and editors type the names.
 * @param {DomainContext} context
 * @param {Rule} rule
 */
async function channelsField(context, rule) {
  if (!context.can("admin")) {
    const names = input("channels", rule.channels.join(" "));
    const hint = "Names of channels that an admin has created.";
    return [field("Notify", names, hint), escalationFields(rule)];
  }
  /** @type {Channel[]} */
  const channels = await listAll(context.paths.channels);
  const names = channels.map(({ name }) => name);
  const checkboxes = checkboxGroup({
    legend: "Notify",
    prefix: CHANNEL_PREFIX,
    names,
    checked: rule.channels,
    whenEmpty: "There are no channels yet, so alerts appear only in the console.",
  });
  return [checkboxes, escalationFields(rule, names)];
}

/**
 * @param {StringMap} values
 * @param {Rule} original
 */
function readRuleFields(values, original) {
  return {
    field: values.field || null,
    for: values.for || null,
    clear_for: values.clear_for || null,
    resolve_after: values.resolve_after || null,
    ...readExceptions(values),
    repeat_every: values.repeat_every || null,
    [values.kind]: parseLimit(values),
    clear_at: parseThreshold(values.clear_at ?? "", "Clears at"),
    labels: parsePairs(values.labels, original.labels),
    things: splitWords(values.things),
    channels:
      "channels" in values ? splitWords(values.channels) : checkedNames(values, CHANNEL_PREFIX),
    escalate: readEscalation(values),
  };
}

/**
 * @param {DomainContext} context
 * @param {Rule[]} rules
 * @param {Rule} [existing] The rule to edit. If omitted, the dialog adds a rule.
 */
async function openRuleDialog(context, rules, existing) {
  const rule = existing ?? { name: "", things: [], labels: {}, channels: [] };
  const fields = [
    !existing &&
      field("Name", input("name", "", { ...NAME_PROPS, placeholder: "too-warm" }), NAME_HINT),
    conditionFields(rule),
    coverageFields(rule),
    previewFields(context, (values) => readRuleFields(values, rule)),
    await channelsField(context, rule),
  ];
  const title = existing ? `Edit ${existing.name}` : "Add a rule";
  const dialog = openFormDialog(title, fields, "Save", async (values) => {
    if (rules.some(({ name }) => name === values.name)) {
      throw new Error("A rule with this name already exists.");
    }
    const path = itemPath(context.paths.rules, existing?.name ?? values.name);
    /** @type {Rule} */
    const saved = await sendJson("PUT", path, readRuleFields(values, rule));
    for (const warning of saved.warnings?.slice(0, MAX_WARNINGS_SHOWN) ?? []) errorToast(warning);
    await context.refresh();
  });
  dialog.classList.add("wide");
}

/**
 * @param {DomainContext} context
 * @param {Rule} rule
 */
function confirmDelete(context, { name }) {
  const question = {
    title: `Delete the rule ${name}?`,
    consequence: "Its alerts end, and it raises no new alerts. The alert history is kept.",
    submitLabel: "Delete it",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", itemPath(context.paths.rules, name));
    await context.refresh();
  });
}

/** @param {Rule} rule */
function conditionCell(rule) {
  const condition = conditionOf(rule);
  const clearAt = formatLimit(rule.clear_at);
  const limits = (rule.outside ?? [rule[condition]]).map(formatLimit).join(" to ");
  const details = [
    rule.for && `for ${rule.for}`,
    clearAt && `clears at ${clearAt}`,
    rule.clear_for && `clears after ${rule.clear_for}`,
    rule.resolve_after && `resolves ${rule.resolve_after} after the last event`,
    ...describeExceptions(rule),
    rule.repeat_every && `repeats every ${rule.repeat_every}`,
  ];
  return [
    `${rule.field ?? ""} ${condition.replace("_", " ")} ${limits}`,
    h("small", "block", details.filter(Boolean).join(", ")),
  ];
}

/** @param {Rule} rule */
function coverageCell({ labels, things }) {
  if (!things.length && !Object.keys(labels).length) return h("div", "badges", "Every thing");
  const thingsText =
    things.length > MAX_THINGS_NAMED ? `${things.length} things` : things.join(", ");
  return h("div", "badges", labelBadges(labels), thingsText);
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {Rule[]} */
  const rules = await listAll(context.paths.rules);
  const canEdit = context.canChangeDomain();
  /** @type {Column<Rule>[]} */
  const columns = [
    ["Rule", (rule) => h("b", "", rule.name)],
    ["Fires when", conditionCell],
    ["Covers", coverageCell],
  ];
  // The server tells a member who has a scope nothing about channels.
  if (!context.scope) {
    /** @param {Rule} rule */
    const firstChannels = (rule) => rule.channels.join(", ") || badge("Nobody", "warning");
    columns.push(["Notifies", (rule) => [firstChannels(rule), escalationLines(rule)]]);
  }
  /** @param {Rule} rule */
  const actionsCell = (rule) => [
    button("Edit", () => openRuleDialog(context, rules, rule), "small"),
    button("Delete", () => confirmDelete(context, rule), "small quiet"),
  ];
  if (canEdit) columns.push(["", actionsCell]);
  const hint = "A rule watches a value, or detects when a thing stops reporting.";
  return page(
    "Rules",
    "When an alert fires, and who is notified.",
    canEdit && button("Add a rule", () => openRuleDialog(context, rules), "primary"),
    h("div", "card", table(columns, rules, emptyState("rules", "No rules yet", hint))),
  );
}
