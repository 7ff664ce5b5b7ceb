// The inputs that say which things and fields a query is about.

import { h, setChildren } from "../lib/dom.js";
import { hasLabels } from "../lib/fields.js";
import { formatCount } from "../lib/format.js";
import { checkbox, searchInput } from "../lib/forms.js";
import { commonLabels, compareText } from "../lib/things.js";
import { placeFor } from "./bound-form.js";

/** @typedef {import("./bound-form.js").Inputs<WidgetQuery>} QueryInputs */
/** @typedef {import("./catalogue.js").Catalogue} Catalogue */

const MAX_THINGS_LISTED = 100;

/**
 * @param {QueryInputs} inputs
 * @param {Catalogue} catalogue
 */
export function labelFields(inputs, catalogue) {
  const chosen = Object.entries(inputs.target.labels ?? {}).map((pair) => pair.join(":"));
  /** @type {import("./bound-form.js").Options} */
  const options = commonLabels(catalogue.things).map((label) => [label, label.replace(":", ": ")]);
  /** @param {string[]} labels */
  const set = (labels) => {
    const pairs = labels.map((label) => label.split(/:(.*)/s));
    inputs.set("labels", pairs.length ? Object.fromEntries(pairs) : null);
    // A ticked thing without these labels would not count, so it does not stay ticked.
    const kept = inputs.target.things && catalogue.selected(inputs.target);
    inputs.set("things", kept?.map(({ thing }) => thing) ?? null);
  };
  const choices = { label: "Things", nextLabel: "And with", options };
  const all = inputs.target.things ? "With any label" : "All things";
  return inputs.chain("labels", { ...choices, alone: [["", all]] }, chosen, set);
}

/**
 * A searchable list in which single things are ticked.
 * @param {QueryInputs} inputs
 * @param {Catalogue} catalogue
 */
export function thingList(inputs, catalogue) {
  const { form, target, prefix } = inputs;
  const chosen = target.things ?? [];
  /** @param {string} thing */
  const nameOf = (thing) => catalogue.names.get(thing) ?? thing;
  const labelled = catalogue.things.filter((thing) => hasLabels(thing, target.labels ?? {}));
  const candidates = [...new Set([...labelled.map(({ thing }) => thing), ...chosen])];
  candidates.sort((a, b) => compareText(nameOf(a), nameOf(b)));

  /** @param {string} thing */
  const box = (thing) => {
    const element = checkbox("", nameOf(thing), chosen.includes(thing));
    const toggled = () =>
      chosen.includes(thing) ? chosen.filter((other) => other !== thing) : [...chosen, thing];
    element.addEventListener("change", () => form.change(() => inputs.set("things", toggled())));
    return element;
  };
  const list = h("fieldset", { "aria-label": "Single things" });
  const showMatches = () => {
    const text = search.value.toLowerCase();
    form.searches.set(prefix, search.value);
    const matches = candidates.filter((thing) =>
      `${thing} ${nameOf(thing)}`.toLowerCase().includes(text),
    );
    const shown = matches.filter((thing, at) => at < MAX_THINGS_LISTED || chosen.includes(thing));
    const more = matches.length - shown.length;
    setChildren(list, shown.map(box), more > 0 && h("small", "", `Search to find ${more} more.`));
  };
  /** @type {HTMLInputElement} */
  const search = searchInput("Search things", form.searches.get(prefix) ?? "", showMatches);
  showMatches();

  const named =
    chosen.length > 2 ? formatCount(chosen.length, "thing") : chosen.map(nameOf).join(" and ");
  const summary = chosen.length ? `Only ${named}` : `Pick single things (of ${labelled.length})`;
  const clear = chosen.length > 0 && form.action("Untick all", () => inputs.set("things", null));
  const section = form.section(`${prefix}things`, summary, search, list, h("div", "", clear));
  const except = target.except ?? [];
  const leftOut =
    except.length > 0 &&
    h(
      "div",
      "",
      h("small", "", `Left out: ${except.map(nameOf).join(", ")}. `),
      form.action("Include again", () => inputs.set("except", null)),
    );
  return placeFor(`${prefix}things`, h("div", "", section, leftOut));
}

/**
 * @param {Catalogue} catalogue
 * @param {WidgetQuery} query
 * @returns {import("./bound-form.js").Options}
 */
export const fieldOptions = (catalogue, query) =>
  catalogue
    .fieldsOf(query)
    .sort((a, b) => Number(a.settings.hidden) - Number(b.settings.hidden))
    .map(({ field, label, settings: { unit } }) => [field, unit ? `${label} (${unit})` : label]);
