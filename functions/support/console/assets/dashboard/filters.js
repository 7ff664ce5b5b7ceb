// The range picker and the variables of a dashboard. The address holds the reader's choices.

import { withQuery } from "../lib/api.js";
import { describeRange } from "../lib/calendar.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { DAY_MS } from "../lib/durations.js";
import { field, input, select } from "../lib/forms.js";
import { compareText } from "../lib/things.js";
import { button, iconButton } from "../lib/ui.js";
import { rangeOf } from "../widgets/periods.js";
import { usesRange } from "./kinds.js";
import {
  DEFAULT_RANGE,
  describePeriod,
  formatLocal,
  isPast,
  isRange,
  parseLocal,
  rangeOptions,
  shortenedRange,
  stepPeriod,
  wallClockRange,
} from "./ranges.js";

/** @typedef {import("./ranges.js").Period} Period */
/** @typedef {{key: string, values: string[]}} Variable */

const OTHER_DATES = "dates";

/** @param {Widget} widget */
const followsPicker = (widget) => usesRange(widget) && !widget.range;

export const addressParams = () => new URLSearchParams(location.hash.split(/\?(.*)/)[1]);

/**
 * The page's address with some parameters changed.
 * @param {QueryParams} changes
 */
export function addressWith(changes, path = location.hash.split("?")[0]) {
  const params = addressParams();
  const current = [...params.keys()].map((name) => [name, params.getAll(name)]);
  return withQuery(path, { ...Object.fromEntries(current), ...changes });
}

export class Filters {
  /** @type {Variable[]} */
  variables = [];
  /** @type {TimeRange | null} The part of the period that the reader may see, if that is less. */
  visiblePart = null;
  rangeSelect = select("range", [], null, {
    "aria-label": "Range",
    onchange: () => this.chooseRange(),
  });
  previous = iconButton("previous", "Previous period", () => this.step(-1), "");
  next = iconButton("next", "Next period", () => this.step(1), "");
  dates = button("", () => this.openDatesDialog(), "quiet board-dates");
  rangePicker = h("div", "board-range", this.previous, this.rangeSelect, this.next);
  variableFields = h("div", "contents");
  element = h("div", "board-filters", this.variableFields, this.rangePicker, this.dates);

  /**
   * @param {Dashboard} dashboard
   * @param {string} zone
   * @param {() => void} onchange
   */
  constructor(dashboard, zone, onchange) {
    this.dashboard = dashboard;
    this.zone = zone;
    this.onchange = onchange;
    this.renderRange();
  }

  /** @returns {Period} */
  get period() {
    const { range, from, to } = Object.fromEntries(addressParams());
    if (parseLocal(from) < parseLocal(to)) return { from, to };
    return { range: range && isRange(range) ? range : (this.dashboard.range ?? DEFAULT_RANGE) };
  }

  /** The chosen values of the variables, as `key:value`. */
  get labels() {
    const labels = addressParams().getAll("label");
    return (this.dashboard.variables ?? []).flatMap(
      (key) => labels.find((label) => label.startsWith(`${key}:`)) ?? [],
    );
  }

  /**
   * The parameters of a widget's request.
   * @param {Widget} widget
   * @returns {QueryParams}
   */
  paramsFor(widget) {
    return { ...(followsPicker(widget) && this.period), label: this.labels };
  }

  /** @param {QueryParams} changes */
  change(changes) {
    history.pushState(null, "", addressWith(changes));
    this.renderRange();
    this.onchange();
  }

  /** @param {Period} period */
  setPeriod(period) {
    this.change({ range: null, from: null, to: null, ...period });
  }

  /** @param {-1 | 1} direction */
  step(direction) {
    this.setPeriod(stepPeriod(this.period, direction, this.zone));
    if (this.next.disabled && direction > 0) this.previous.focus();
  }

  chooseRange() {
    const range = this.rangeSelect.value;
    if (range !== OTHER_DATES) return this.setPeriod({ range });
    this.renderRange();
    this.openDatesDialog();
  }

  openDatesDialog() {
    const { from, to } = wallClockRange(this.period, this.zone);
    /** @param {string} name @param {number} wallClock */
    const day = (name, wallClock) =>
      input(name, formatLocal(wallClock).slice(0, 10), {
        type: "date",
        required: true,
        max: "9998-12-31",
      });
    const days = [field("First day", day("first", from)), field("Last day", day("last", to - 1))];
    openFormDialog("Choose dates", h("div", "columns", days), "Show", ({ first, last }) => {
      if (last < first) throw new Error("The last day must not be before the first day.");
      this.setPeriod({ from: first, to: formatLocal(parseLocal(last) + DAY_MS) });
    });
  }

  renderRange() {
    this.visiblePart = null;
    const { period, dashboard, rangeSelect } = this;
    const options = rangeOptions(dashboard.range, period.range);
    const custom = !period.range && h("option", { value: "", hidden: true }, "Chosen dates");
    const presets = select("", [...options, [OTHER_DATES, "Other dates…"]]).options;
    setChildren(rangeSelect, custom, [...presets]).value = period.range ?? "";
    this.rangePicker.hidden = !dashboard.widgets.some(followsPicker);
    this.dates.hidden = this.rangePicker.hidden;
    this.renderDates();
  }

  /**
   * Notes whether a scope has cut the period short. The total of a tenancy that began in June must
   * not stand under the dates of the whole year.
   * @param {Widget} widget
   * @param {WidgetReply} reply
   */
  noteReply(widget, reply) {
    if (!followsPicker(widget)) return;
    this.visiblePart = shortenedRange(this.period, rangeOf(reply), this.zone);
  }

  /** Shows which days the range means by now. */
  renderDates() {
    this.dates.textContent = this.visiblePart
      ? describeRange(this.visiblePart, this.zone)
      : describePeriod(this.period, this.zone);
    this.next.disabled = !isPast(this.period, this.zone);
  }

  /** @param {Variable[]} variables */
  setVariables(variables) {
    if (JSON.stringify(variables) === JSON.stringify(this.variables)) return;
    this.variables = variables;
    setChildren(
      this.variableFields,
      variables.map((variable) => this.variableField(variable)),
    );
  }

  /** @param {Variable} variable */
  variableField({ key, values }) {
    const prefix = `${key}:`;
    const chosen = this.labels.find((label) => label.startsWith(prefix));
    const labels = [...new Set([...values.map((value) => prefix + value), chosen ?? []].flat())];
    // A tenant who can see one flat has nothing to choose.
    if (labels.length < 2 && !chosen) {
      return values.map((value) => h("p", "board-variable", h("span", "", key), h("b", "", value)));
    }
    /** @type {[string, string][]} */
    const options = labels.sort(compareText).map((label) => [label, label.slice(prefix.length)]);
    const control = select("", [["", "All"], ...options], chosen, { "aria-label": key });
    control.addEventListener("change", () => {
      const others = this.labels.filter((label) => !label.startsWith(prefix));
      this.change({ label: [...others, control.value] });
    });
    return h("label", "board-variable", h("span", "", key), control);
  }
}
