// The Settings tab of a thing.

import { sendJson } from "../lib/api.js";
import { openConfirmDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import {
  checkbox,
  field,
  form,
  formatPairs,
  input,
  parseObject,
  parsePairs,
  splitWords,
  textarea,
} from "../lib/forms.js";
import { mergePatch, prettyJson } from "../lib/json.js";
import { thingsHref } from "../lib/links.js";
import { button, card, toast } from "../lib/ui.js";
import { saveWithRetentionCheck } from "./retention.js";
import { transfersCard } from "./thing-transfers.js";

/**
 * @param {Domain} domain
 * @param {Thing} thing
 */
function settingsFields(domain, thing) {
  return [
    field("Display name", input("name", thing.name)),
    h(
      "div",
      "columns",
      field("Labels", textarea("labels", formatPairs(thing.labels)), "One “key: value” per line."),
      field("Units", textarea("units", formatPairs(thing.units)), "One “field: unit” per line."),
    ),
    field(
      "Aliases",
      input("aliases", thing.aliases?.join(" "), { autocapitalize: "off" }),
      "The IDs of other devices that write to this thing, separated by spaces.",
    ),
    field("Attributes", textarea("attributes", prettyJson(thing.attributes)), "Any JSON object."),
    field(
      "Retention",
      input("retention", thing.retention, { placeholder: domain.retention ?? "forever" }),
      "Such as 90d, 6mo or forever. Leave it empty to use the domain's retention.",
    ),
    checkbox(
      "disabled",
      "Disabled: the thing keeps its history, accepts no readings and raises no alerts",
      thing.disabled,
    ),
  ];
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {StringMap} values
 */
function saveSettings(context, thing, values) {
  const edited = {
    ...thing,
    name: values.name || null,
    labels: parsePairs(values.labels, thing.labels),
    units: parsePairs(values.units, thing.units),
    aliases: splitWords(values.aliases),
    attributes: parseObject(values.attributes),
    retention: values.retention || null,
    disabled: "disabled" in values,
  };
  const changes = mergePatch({ aliases: [], ...thing }, edited);
  return saveWithRetentionCheck(context, thing, changes, async (patch) => {
    await sendJson("PATCH", context.paths.thing(thing.thing).self, patch);
    await context.refresh();
    toast("Saved.");
  });
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
function confirmDelete(context, thing) {
  const question = {
    title: `Delete ${thing.name ?? thing.thing}?`,
    consequence: "All its readings, keys, state and alerts go with it. This cannot be undone.",
    submitLabel: "Delete it",
    nameToType: thing.thing,
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", context.paths.thing(thing.thing).self);
    location.assign(thingsHref(context.domain.domain));
  });
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
export function thingSettings(context, thing) {
  const fields = settingsFields(context.domain, thing);
  const settingsForm = form(fields, "Save", (values) => saveSettings(context, thing, values));
  const deleteButton = button("Delete…", () => confirmDelete(context, thing), "danger");
  return [
    card("Details", null, h("div", "card-body", settingsForm)),
    transfersCard(context, thing),
    card("Delete this thing", deleteButton),
  ];
}
