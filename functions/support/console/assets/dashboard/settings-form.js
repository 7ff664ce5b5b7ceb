// The dialog for what belongs to a whole dashboard: its title, range, variables and constants.

import { openDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { form } from "../lib/forms.js";
import { button } from "../lib/ui.js";
import { BoundForm, Inputs, row } from "./bound-form.js";
import { constantFields } from "./constants-form.js";
import { fetchPreview } from "./preview.js";
import { DEFAULT_RANGE, OTHER_RANGE_HINT, rangeOptions } from "./ranges.js";
import { parseRefusal } from "./refusals.js";

/**
 * @param {BoundForm} bound
 * @param {import("./catalogue.js").Catalogue} catalogue
 * @param {Dashboard} dashboard
 */
function settingsFields(bound, catalogue, dashboard) {
  const inputs = new Inputs(bound, dashboard);
  const range = { value: dashboard.range ?? DEFAULT_RANGE, other: OTHER_RANGE_HINT };
  const variables = inputs.chain(
    "variables",
    {
      label: "Readers can filter by",
      nextLabel: "And by",
      alone: [["", "Nothing"]],
      options: catalogue.labelKeys.map((key) => [key, key]),
    },
    dashboard.variables ?? [],
  );
  const hint = "With a filter such as flat or shop, one dashboard serves each of them.";
  return [
    row(inputs.text("title", "Title"), inputs.choice("range", "Range", rangeOptions(), range)),
    h("div", "field", row(variables), h("small", "", hint)),
    constantFields(bound, dashboard, catalogue.context.domain.timezone),
  ];
}

/**
 * @param {DomainContext} context
 * @param {import("./catalogue.js").Catalogue} catalogue
 * @param {Dashboard} dashboard The dialog changes it in place.
 * @param {() => void} done
 * @param {unknown} [earlierError]
 */
export function openSettingsDialog(context, catalogue, dashboard, done, earlierError) {
  /** @type {BoundForm} */
  const bound = new BoundForm(
    () => settingsFields(bound, catalogue, dashboard),
    () => bound.clearRefusal(),
  );
  /** @param {unknown} error */
  const showRefusal = (error) => {
    const refusal = parseRefusal(error, []);
    return refusal && bound.showRefusal(refusal.property, refusal.detail);
  };
  /** @param {() => void} close */
  const body = (close) => {
    const submit = async () => {
      try {
        // The preview of a note checks the settings, and reads no readings.
        await fetchPreview(context, dashboard, { id: "note", kind: "text" });
      } catch (error) {
        if (showRefusal(error)) return;
        throw error;
      }
      close();
      done();
    };
    return form(bound.element, "Apply", submit, { otherButtons: button("Cancel", close) });
  };
  bound.rebuild();
  showRefusal(earlierError);
  openDialog("Settings", body, "wide");
}
