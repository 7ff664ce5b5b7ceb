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
import { formatLocation, LOCATION_EXAMPLE, parseLocation } from "../lib/location.js";
import { button, card, toast } from "../lib/ui.js";
import { saveWithRetentionCheck } from "./retention.js";
import { transfersCard } from "./thing-transfers.js";

/**
 * The labels, the aliases and the retention are only for an editor without a scope.
 * @param {DomainContext} context
 * @param {Thing} thing
 */
function settingsFields({ domain, scope }, thing) {
  return [
    field("Display name", input("name", thing.name)),
    h(
      "div",
      "columns",
      !scope &&
        field(
          "Labels",
          textarea("labels", formatPairs(thing.labels)),
          "One “key: value” per line.",
        ),
      field("Units", textarea("units", formatPairs(thing.units)), "One “field: unit” per line."),
    ),
    !scope &&
      field(
        "Aliases",
        input("aliases", thing.aliases?.join(" "), { autocapitalize: "off" }),
        "The IDs of other devices that write to this thing, separated by spaces.",
      ),
    field(
      "Location",
      input("location", formatLocation(thing.location), { placeholder: LOCATION_EXAMPLE }),
      "Latitude and longitude, for maps. A thing that reports its position needs none.",
    ),
    field("Attributes", textarea("attributes", prettyJson(thing.attributes)), "Any JSON object."),
    !scope &&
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
  const domainWide = context.scope
    ? {}
    : {
        labels: parsePairs(values.labels, thing.labels),
        aliases: splitWords(values.aliases),
        retention: values.retention || null,
      };
  const current = { aliases: [], ...thing };
  const edited = {
    ...current,
    ...domainWide,
    name: values.name || null,
    units: parsePairs(values.units, thing.units),
    location: parseLocation(values.location, "Location"),
    attributes: parseObject(values.attributes),
    disabled: "disabled" in values,
  };
  const changes = mergePatch(current, edited);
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
  const fields = settingsFields(context, thing);
  const settingsForm = form(fields, "Save", (values) => saveSettings(context, thing, values));
  const details = card("Details", null, h("div", "card-body", settingsForm));
  if (context.scope) return details;
  const deleteButton = button("Delete…", () => confirmDelete(context, thing), "danger");
  return [details, transfersCard(context, thing), card("Delete this thing", deleteButton)];
}
