// A domain's settings.

import { getJson, mergePatch, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checkbox, field, form, input, openConfirmDialog } from "../lib/forms.js";
import { button, card, page, toast } from "../lib/ui.js";
import { saveWithRetention } from "./retention.js";

/** @param {string} zone */
export function zoneField(zone) {
  const zones = h(
    "datalist",
    { id: "zones" },
    Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })),
  );
  return [
    field(
      "Time zone",
      input("timezone", zone, { list: "zones", required: true }),
      "Days, charts and messages follow it.",
    ),
    zones,
  ];
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {Domain} */
  const domain = await getJson(context.api);
  const isOperator = context.me?.operator;
  const fields = [
    h(
      "div",
      "columns",
      field("Display name", input("name", domain.name)),
      zoneField(domain.timezone),
    ),
    field(
      "Retention",
      input("retention", domain.retention, { placeholder: "forever" }),
      "How long readings are kept, such as 90d, 6mo or 2y.",
    ),
    h(
      "div",
      "columns",
      field(
        "Refuse readings before",
        input("earliest", domain.earliest, { required: true }),
        "This catches clocks that were never set.",
      ),
      field(
        "Refuse readings further ahead than",
        input("max_future", domain.max_future, { required: true }),
      ),
    ),
    checkbox(
      "auto_create_things",
      "A reading of an unknown thing creates that thing",
      domain.auto_create_things,
    ),
    isOperator && [
      field(
        "Requests a minute for each thing's key",
        input("max_per_minute", domain.max_per_minute, { type: "number", min: 1, required: true }),
      ),
      field(
        "Capacity units a minute for each key or user",
        input("max_units_per_minute", domain.max_units_per_minute, {
          type: "number",
          min: 1000,
          required: true,
        }),
        "A thing's key gets a tenth of this.",
      ),
      checkbox(
        "suspended",
        "Suspended: it takes no readings and raises no alerts",
        domain.suspended,
      ),
    ],
  ];
  /** @param {StringMap} values */
  const submit = (values) => {
    const patch = mergePatch(
      { ...domain },
      {
        ...domain,
        ...values,
        name: values.name || null,
        retention: values.retention || null,
        auto_create_things: "auto_create_things" in values,
        ...(isOperator && {
          max_per_minute: Number(values.max_per_minute),
          max_units_per_minute: Number(values.max_units_per_minute),
          suspended: "suspended" in values,
        }),
      },
    );
    return saveWithRetention(context.api, domain, null, patch, (body) =>
      sendJson("PATCH", context.api, body)
        .then(() => context.refresh(true))
        .then(() => toast("Saved.")),
    );
  };
  const remove = () =>
    openConfirmDialog(
      `Delete ${domain.name ?? domain.domain}?`,
      "All its things, readings, keys, memberships, rules, alerts and its audit log go with it, for good.",
      "Delete it",
      async () => {
        await sendJson("DELETE", context.api);
        history.replaceState(null, "", "#/");
        await context.refresh(true);
      },
      domain.domain,
    );
  return page(
    "Settings",
    h("code", "", domain.domain),
    null,
    h("div", "card card-body", form(fields, "Save", submit)),
    card("Delete this domain", button("Delete…", remove, "danger")),
  );
}
