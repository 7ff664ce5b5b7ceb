// The first step of adding a widget: choosing its kind or a ready-made calculation. Each starts
// with things and a field that the domain has, so that the preview shows something at once.

import { openDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { isChartable } from "../lib/series.js";
import { commonLabels, labelOf } from "../lib/things.js";
import { button } from "../lib/ui.js";
import { inherited } from "./catalogue.js";
import { addConstant } from "./constants-form.js";
import { KINDS } from "./kinds.js";
import { freeName } from "./names.js";

/** @typedef {import("./catalogue.js").Catalogue} Catalogue */
/** @typedef {(dashboard: Dashboard, catalogue: Catalogue) => Omit<Widget, "id">} Starter */

/**
 * The query once for each label that some of its things have, narrowed to that label.
 * @param {Catalogue} catalogue
 * @param {WidgetQuery} query
 * @returns {WidgetQuery[]}
 */
const narrowings = (catalogue, query) =>
  commonLabels(catalogue.reporting(query)).map((label) => ({
    ...query,
    labels: { ...query.labels, ...Object.fromEntries([label.split(/:(.*)/s)]) },
  }));

/**
 * The query with a further label that selects exactly these of its things, if there is one.
 * @param {Catalogue} catalogue
 * @param {WidgetQuery} query
 * @param {Thing[]} things
 */
const narrowedTo = (catalogue, query, things) =>
  narrowings(catalogue, query).find((candidate) => {
    const covered = catalogue.reporting(candidate);
    return covered.length === things.length && covered.every((thing) => things.includes(thing));
  });

/**
 * The first numeric field, narrowed by a label if its things measure different things with it.
 * @param {Catalogue} catalogue
 * @param {boolean} prefersCounter
 * @param {Thing[]} [shown] Things that have such a widget already. Another label is preferred.
 * @returns {WidgetQuery}
 */
function firstQuery(catalogue, prefersCounter, shown = []) {
  const latest = [...catalogue.latestByThing.values()];
  const choices = catalogue
    .fieldsOf({})
    .filter(({ settings }) => !settings.hidden)
    .filter(({ field }) => latest.some(({ fields }) => isChartable(fields[field]?.value)));
  const choice =
    choices.find(({ settings }) => Boolean(settings.counter) === prefersCounter) ?? choices[0];
  if (!choice) return {};
  const query = { fields: [choice.field], ...(choice.settings.counter && { fn: "increase" }) };
  if (!catalogue.mixesMeasures(query)) return query;
  const narrowed = narrowings(catalogue, query)
    .filter((candidate) => !catalogue.mixesMeasures(candidate))
    .map((candidate) => ({ candidate, things: catalogue.reporting(candidate) }))
    .sort((a, b) => b.things.length - a.things.length);
  const unshown = narrowed.find(({ things }) => !things.some((thing) => shown.includes(thing)));
  return (unshown ?? narrowed[0])?.candidate ?? query;
}

/**
 * The use of the meters that the dashboard's calculations of this kind do not cover yet, so that
 * adding one three times gives electricity, heat and water.
 * @param {Dashboard} dashboard
 * @param {Catalogue} catalogue
 * @param {WidgetKind} kind
 * @returns {{query: WidgetQuery, medium?: string}} `medium` is the value of the label that sets
 *   these meters apart from others.
 */
function nextMeters(dashboard, catalogue, kind) {
  const shown = dashboard.widgets
    .filter((widget) => widget.kind === kind)
    .flatMap((widget) => Object.values(widget.queries ?? {}).map((own) => inherited(widget, own)))
    .flatMap((query) => catalogue.selected(query));
  const query = { ...firstQuery(catalogue, true, shown), fn: "increase" };
  return { query, medium: Object.values(query.labels ?? {})[0] };
}

/**
 * @param {string} title
 * @param {string} [medium]
 */
const titleFor = (title, medium) => (medium ? `${title}: ${medium}` : title);

/**
 * The key of the label that best tells a query's things apart, such as `flat`.
 * @param {Catalogue} catalogue
 * @param {WidgetQuery} query
 */
function groupingKey(catalogue, query) {
  const things = catalogue.reporting(query);
  /** @param {string} key */
  const valueCount = (key) => new Set(things.flatMap((thing) => labelOf(thing, key) ?? [])).size;
  const [best] = [...catalogue.labelKeys].sort((a, b) => valueCount(b) - valueCount(a));
  return best && valueCount(best) > 1 ? best : null;
}

/**
 * Monthly figures say little in the 24 hours that a new dashboard shows.
 * @param {Dashboard} dashboard
 */
function preferLongRange(dashboard) {
  if (!dashboard.widgets.length) dashboard.range ??= "this_year";
  return dashboard.range ? {} : { range: "this_year" };
}

/** @type {Starter} */
function useAndCost(dashboard, catalogue) {
  const { query, medium } = nextMeters(dashboard, catalogue, "table");
  const key = groupingKey(catalogue, query);
  const things = catalogue.reporting(query);
  const grouped = things.filter((thing) => !key || labelOf(thing, key) !== null);
  const withoutMain =
    grouped.length < things.length ? narrowedTo(catalogue, query, grouped) : query;
  const isWord = medium && /^[a-z]{1,32}$/i.test(medium);
  const price = addConstant(dashboard, isWord ? `${medium}_price` : "price");
  const use = freeName("use", dashboard, []);
  if (key && !dashboard.widgets.length) dashboard.variables ??= [key];
  return {
    ...preferLongRange(dashboard),
    kind: "table",
    title: titleFor("Use and cost", medium),
    by: key ? `label:${key}` : "thing",
    every: "1mo",
    // A total that includes the main meter would count the flats' use twice.
    totals: Boolean(withoutMain),
    queries: { [use]: withoutMain ?? query },
    columns: [
      { title: "Use", formula: use },
      { title: "Cost", formula: `${use} * ${price}`, decimals: 2 },
    ],
  };
}

/** @type {Starter} */
function mainMinusParts(dashboard, catalogue) {
  const { query, medium } = nextMeters(dashboard, catalogue, "bar");
  const things = catalogue.reporting(query);
  const key = groupingKey(catalogue, query);
  // The main meter is usually the one that belongs to no flat.
  const unlabelled = things.filter((thing) => key && labelOf(thing, key) === null);
  const candidates = unlabelled.length ? unlabelled : things;
  const guess = candidates.find(({ thing, name }) => /main/i.test(`${thing} ${name}`));
  const mainMeter = guess ?? candidates[0];
  const mainMeters = mainMeter && [mainMeter.thing];
  const main = freeName("main", dashboard, []);
  const parts = freeName("parts", dashboard, []);
  return {
    ...preferLongRange(dashboard),
    kind: "bar",
    title: titleFor("Main meter minus the others", medium),
    every: "1mo",
    ignore_variables: true,
    queries: {
      [main]: { ...query, things: mainMeters },
      [parts]: { ...query, except: mainMeters },
    },
    formula: `${main} - ${parts}`,
  };
}

/** @type {{name: string, description: string, start: Starter}[]} */
const CALCULATIONS = [
  {
    name: "Use and cost",
    description: "Each flat’s or shop’s monthly use, and its cost at your prices.",
    start: useAndCost,
  },
  {
    name: "Main meter minus the others",
    description: "What the main meter counts, and no other meter does.",
    start: mainMinusParts,
  },
];

/**
 * @param {WidgetKind} kind
 * @returns {Starter}
 */
const plainStarter = (kind) => (_dashboard, catalogue) => {
  if (kind === "line" || kind === "bar") return { kind, ...firstQuery(catalogue, kind === "bar") };
  if (kind !== "value") return { kind };
  const query = firstQuery(catalogue, false);
  const [first] = catalogue.reporting(query);
  return { kind, ...query, things: first && [first.thing] };
};

/**
 * @param {Dashboard} dashboard A ready-made calculation may add a constant to it.
 * @param {Catalogue} catalogue
 * @param {(widget: Widget) => Promise<void>} next
 */
export function openKindDialog(dashboard, catalogue, next) {
  const loaded = catalogue.loadFor({});
  // Choosing shows the failure.
  loaded.catch(() => {});
  const kinds = Object.entries(KINDS).map(([kind, texts]) => ({
    ...texts,
    start: plainStarter(/** @type {WidgetKind} */ (kind)),
  }));
  /** @param {() => void} close */
  const body = (close) => {
    /** @param {typeof kinds[number]} entry */
    const choice = ({ name, description, start }) => {
      const choose = async () => {
        await loaded;
        close();
        await next({ id: "", ...start(dashboard, catalogue) });
      };
      return button([h("b", "", name), h("small", "", description)], choose);
    };
    return [
      h("div", "kind-choices", kinds.map(choice)),
      h("h3", "", "For meters"),
      h("div", "kind-choices", CALCULATIONS.map(choice)),
      h("div", "actions", button("Cancel", close)),
    ];
  };
  openDialog("Choose a widget", body, "wide");
}
