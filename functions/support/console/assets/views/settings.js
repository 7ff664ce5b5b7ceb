// A domain's settings.

import { getJson, sendJson } from "../lib/api.js";
import { loadBrand } from "../lib/brand.js";
import { openConfirmDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import {
  checkbox,
  field,
  form,
  input,
  numberInput,
  parseInteger,
  timeZoneField,
} from "../lib/forms.js";
import { mergePatch } from "../lib/json.js";
import { button, card, page, toast } from "../lib/ui.js";
import { brandCard } from "./brand-card.js";
import { saveWithRetentionCheck } from "./retention.js";

/** @param {Domain} domain */
function adminFields(domain) {
  const name = input("name", domain.name);
  const retention = input("retention", domain.retention, { placeholder: "forever" });
  const earliest = input("earliest", domain.earliest, { required: true });
  const maxFuture = input("max_future", domain.max_future, { required: true });
  return [
    h("div", "columns", field("Display name", name), timeZoneField(domain.timezone)),
    field("Retention", retention, "How long readings are kept, such as 90d, 6mo or 2y."),
    h(
      "div",
      "columns",
      field("Refuse readings before", earliest, "This catches devices whose clock was never set."),
      field("Refuse readings further in the future than", maxFuture),
    ),
    checkbox(
      "auto_create_things",
      "Create unknown things when their first reading arrives",
      domain.auto_create_things,
    ),
  ];
}

/**
 * The settings that only an operator may change.
 * @param {Domain} domain
 */
function operatorFields(domain) {
  const props = { required: true, inputmode: "numeric" };
  const requests = numberInput("max_per_minute", domain.max_per_minute, props);
  const units = numberInput("max_units_per_minute", domain.max_units_per_minute, props);
  return [
    field("Requests per minute for each thing's key", requests),
    field(
      "Capacity units per minute for each key or user",
      units,
      "A thing's key gets a tenth of this.",
    ),
    checkbox(
      "suspended",
      "Suspended: the domain accepts no readings and raises no alerts",
      domain.suspended,
    ),
  ];
}

/** @param {StringMap} values */
function readOperatorFields(values) {
  return {
    max_per_minute: parseInteger(values.max_per_minute, "Requests per minute", 1),
    max_units_per_minute: parseInteger(values.max_units_per_minute, "Capacity units", 1000),
    suspended: "suspended" in values,
  };
}

/**
 * @param {DomainContext} context
 * @param {Domain} domain
 * @param {StringMap} values
 */
function saveSettings(context, domain, values) {
  const edited = {
    ...domain,
    ...values,
    name: values.name || null,
    retention: values.retention || null,
    auto_create_things: "auto_create_things" in values,
    ...(context.me?.operator && readOperatorFields(values)),
  };
  return saveWithRetentionCheck(
    context,
    domain,
    mergePatch({ ...domain }, edited),
    async (patch) => {
      await sendJson("PATCH", context.paths.self, patch);
      await context.refresh({ reloadIdentity: true });
      toast("Saved.");
    },
  );
}

/**
 * @param {DomainContext} context
 * @param {Domain} domain
 */
function confirmDelete(context, domain) {
  const question = {
    title: `Delete ${domain.name ?? domain.domain}?`,
    consequence:
      "All its things, readings, keys, memberships, rules, alerts and its audit log " +
      "are deleted too. This cannot be undone.",
    submitLabel: "Delete it",
    nameToType: domain.domain,
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", context.paths.self);
    history.replaceState(null, "", "#/");
    await context.refresh({ reloadIdentity: true });
  });
}

/**
 * @param {DomainContext} context
 * @param {Domain} domain
 */
async function domainBrandCard(context, domain) {
  return brandCard(context, {
    title: "Brand",
    explanation:
      "In this domain, the console, invitations, share links and mail show this brand. " +
      "What you leave empty comes from the installation's brand.",
    brand: domain.brand ?? {},
    defaults: await loadBrand(null),
    save: (brand) => sendJson("PATCH", context.paths.self, { brand }),
  });
}

/** @param {DomainContext} context */
export async function view(context) {
  // `context.domain` is cached, and its time zone may have been replaced with UTC.
  /** @type {Domain} */
  const domain = await getJson(context.paths.self);
  const fields = [adminFields(domain), context.me?.operator && operatorFields(domain)];
  const settingsForm = form(fields, "Save", (values) => saveSettings(context, domain, values));
  const deleteButton = button("Delete…", () => confirmDelete(context, domain), "danger");
  return page(
    "Settings",
    h("code", "", domain.domain),
    null,
    h("div", "card card-body", settingsForm),
    await domainBrandCard(context, domain),
    card("Delete this domain", deleteButton),
  );
}
