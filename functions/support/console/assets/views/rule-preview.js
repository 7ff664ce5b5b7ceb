// Shows in the rule editor when the rule would have fired in the last 30 days.

import { sendJson } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount, formatDateTime } from "../lib/format.js";
import { formValues } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { button, errorMessage, notice } from "../lib/ui.js";
import { formatLimit } from "./rule-limits.js";

const MAX_ROWS = 10;

/**
 * @param {RulePreview} preview
 * @param {string} zone
 */
function previewResult({ things, count, alerts, warnings = [] }, zone) {
  /** @type {Column<RulePreview["alerts"][number]>[]} */
  const columns = [
    ["Thing", (alert) => alert.thing],
    ["Fired", (alert) => formatDateTime(alert.fired_at, zone)],
    [
      "Resolved",
      ({ resolved_at }) => (resolved_at ? formatDateTime(resolved_at, zone) : "Not yet"),
    ],
    ["Value", (alert) => formatLimit(alert.value)],
  ];
  const total = `${formatCount(count, "alert")} on ${formatCount(things, "thing")}`;
  const excerpt = count > MAX_ROWS ? ` These are the newest ${MAX_ROWS}.` : "";
  return [
    h("p", "", `In the last 30 days, this rule would have raised ${total}.${excerpt}`),
    warnings.map((warning) => notice(warning, "warning")),
    count > 0 && table(columns, alerts.slice(0, MAX_ROWS), null),
  ];
}

/**
 * A button that previews the rule in its form, with a place for the result.
 * @param {DomainContext} context
 * @param {(values: StringMap) => object} readRule
 */
export function previewFields(context, readRule) {
  const result = h("div", { class: "stack", "aria-live": "polite" });
  async function show() {
    const form = result.closest("form");
    if (!form) return;
    // A result must not stay beside settings that it was not made for.
    form.addEventListener("input", () => setChildren(result), { once: true });
    try {
      const preview = await sendJson("POST", context.paths.rulePreview, readRule(formValues(form)));
      setChildren(result, previewResult(preview, context.domain.timezone));
    } catch (error) {
      setChildren(result, notice(errorMessage(error), "error"));
    }
  }
  return [h("div", "badges", button("Try on the last 30 days", show, "small")), result];
}
