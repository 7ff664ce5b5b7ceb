// The form controls that limit a member, a key or a share link to some things and dates.

import { listAll } from "../lib/api.js";
import { isoDate } from "../lib/calendar.js";
import { h, setChildren } from "../lib/dom.js";
import { DAY_MS } from "../lib/durations.js";
import { distinctThingNames } from "../lib/fields.js";
import { dateFormat, formatCount, fromWallClock, toWallClock } from "../lib/format.js";
import { field, input, select } from "../lib/forms.js";
import { commonLabelKeys, compareText, labelOf } from "../lib/things.js";

/** A longer list of choices gets a search box. */
const MAX_UNSEARCHED = 8;
const MAX_SHOWN = 100;
const MAX_NAMED = 5;

/** @type {[string, string][]} */
const REACH_OPTIONS = [
  ["all", "All things, at all times"],
  ["some", "Only some things"],
];

/**
 * The first few texts, and how many more there are.
 * @param {string[]} texts
 */
function nameSome(texts) {
  const more = texts.length > MAX_NAMED ? ` and ${texts.length - MAX_NAMED} more` : "";
  return texts.slice(0, MAX_NAMED).join(", ") + more;
}

/**
 * A scope's `from` or `to`. At midnight, it is named by the first or the last day of the scope.
 * @param {string} instant
 * @param {boolean} isEnd
 * @param {string} zone
 */
function describeBound(instant, isEnd, zone) {
  const time = Date.parse(instant);
  const isMidnight = toWallClock(time, zone) % DAY_MS === 0;
  const timeStyle = isMidnight ? undefined : "short";
  const format = dateFormat(zone, { dateStyle: "medium", timeStyle });
  return format.format(isEnd && isMidnight ? time - 1 : time);
}

/**
 * A text such as "shop: s01, s02; also van-3; from 1 Jun 2026".
 * @param {Scope | null | undefined} scope
 * @param {string} zone The domain's time zone.
 */
export function describeScope(scope, zone = new Intl.DateTimeFormat().resolvedOptions().timeZone) {
  if (!scope) return "All things";
  const labels = Object.entries(scope.labels ?? {})
    .map(([key, values]) => `${key}: ${nameSome(values)}`)
    .join(" with ");
  const things = nameSome(scope.things ?? []);
  const times = [
    scope.from && `from ${describeBound(scope.from, false, zone)}`,
    scope.to && `to ${describeBound(scope.to, true, zone)}`,
  ];
  const parts = [labels, labels && things ? `also ${things}` : things, times.join(" ")];
  return parts
    .map((part) => part.trim())
    .filter(Boolean)
    .join("; ");
}

/**
 * Checkboxes that add to and remove from `chosen`. A chosen value stays listed even if no thing
 * has it any more, so that saving does not drop it.
 * @param {string} legend
 * @param {Map<string, string>} texts The text of each value.
 * @param {Set<string>} chosen
 */
function choiceList(legend, texts, chosen) {
  /** @param {string} value */
  const textOf = (value) => texts.get(value) ?? value;
  const others = [...texts.keys()].filter((value) => !chosen.has(value));
  others.sort((a, b) => compareText(textOf(a), textOf(b)));
  const values = [...chosen, ...others];
  /** @param {string} value */
  const box = (value) => {
    const onchange = () => chosen.delete(value) || chosen.add(value);
    const control = h("input", { type: "checkbox", checked: chosen.has(value), onchange });
    return h("label", "checkbox", control, textOf(value));
  };
  const list = h("div", "choices");
  const show = () => {
    const wanted = search.value.trim().toLowerCase();
    const found = values.filter((value) =>
      `${textOf(value)} ${value}`.toLowerCase().includes(wanted),
    );
    const hidden = found.length - MAX_SHOWN;
    const more = hidden > 0 && h("small", "", `Search to see ${hidden.toLocaleString()} more.`);
    setChildren(list, found.slice(0, MAX_SHOWN).map(box), more);
  };
  /** @type {HTMLInputElement} */
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": `Search: ${legend}`,
    oninput: show,
  });
  show();
  const isLong = values.length > MAX_UNSEARCHED;
  return h("fieldset", "choice-list", h("legend", "", legend), isLong && search, list);
}

/**
 * A list of values for each key of `chosen`, and a control that adds a key.
 * @param {Thing[]} things
 * @param {Map<string, Set<string>>} chosen
 */
function labelChoices(things, chosen) {
  /**
   * @param {string} key
   * @param {Set<string>} values
   */
  const listOf = (key, values) => {
    const found = things.flatMap((thing) => labelOf(thing, key) ?? []);
    const texts = new Map(found.map((value) => [value, value]));
    return choiceList(`Things whose ${key} is`, texts, values);
  };
  const lists = h(
    "div",
    "stack",
    [...chosen].map(([key, values]) => listOf(key, values)),
  );
  const onchange = () => {
    const key = control.value;
    if (!key) return;
    const values = new Set();
    chosen.set(key, values);
    lists.append(listOf(key, values));
    control.selectedOptions[0].remove();
    control.value = "";
  };
  const keys = commonLabelKeys(things).filter((key) => !chosen.has(key));
  /** @type {HTMLSelectElement} */
  const control = select("", [["", "Choose a label…"], ...keys], "", { onchange });
  const hint = "Things that get the label later count too. With two labels, both must fit.";
  return [keys.length > 0 && field("By label", control, hint), lists];
}

/**
 * An input for the first or the last day. `read` gives the instant at which the scope starts or
 * ends. An unedited day keeps the saved instant, which need not be a midnight.
 * @param {string | undefined} saved
 * @param {boolean} isEnd
 * @param {string} zone
 */
function dayInput(saved, isEnd, zone) {
  const savedDay = saved ? isoDate(Date.parse(saved) - (isEnd ? 1 : 0), zone) : "";
  const control = input("", savedDay, { type: "date", max: "9998-01-01" });
  const read = () => {
    if (control.value === savedDay) return saved;
    if (!control.value) return undefined;
    const midnight = Date.parse(`${control.value}T00:00Z`) + (isEnd ? DAY_MS : 0);
    return new Date(fromWallClock(midnight, zone)).toISOString();
  };
  return { control, read };
}

/**
 * @param {Thing[]} things
 * @param {Scope} scope
 */
function countCovered(things, scope) {
  const labels = Object.entries(scope.labels ?? {});
  const named = new Set(scope.things);
  /** @param {Thing} thing */
  const hasLabels = (thing) =>
    labels.length > 0 &&
    labels.every(([key, values]) => values.some((value) => value === labelOf(thing, key)));
  return things.filter((thing) => named.has(thing.thing) || hasLabels(thing)).length;
}

/**
 * The controls for a scope. `read` gives null for the whole domain, and throws an error that a form
 * can show if the choice is incomplete.
 * @param {DomainContext} context
 * @param {Scope | null} [initialScope]
 * @returns {Promise<{element: HTMLElement, read(): Scope | null}>}
 */
export async function scopePicker(context, initialScope) {
  /** @type {Thing[]} */
  const things = await listAll(context.paths.things);
  const zone = context.domain.timezone;
  const savedLabels = Object.entries(initialScope?.labels ?? {});
  const labels = new Map(savedLabels.map(([key, values]) => [key, new Set(values)]));
  const named = new Set(initialScope?.things);
  const firstDay = dayInput(initialScope?.from, false, zone);
  const lastDay = dayInput(initialScope?.to, true, zone);
  const reach = select("", REACH_OPTIONS, initialScope ? "some" : "all");

  /** @returns {Scope} */
  const chosenThings = () => {
    const used = [...labels].filter(([, values]) => values.size > 0);
    const entries = used.map(([key, values]) => [key, [...values]]);
    return {
      labels: entries.length ? Object.fromEntries(entries) : undefined,
      things: named.size ? [...named] : undefined,
    };
  };
  const read = () => {
    if (reach.value === "all") return null;
    const scope = { ...chosenThings(), from: firstDay.read(), to: lastDay.read() };
    if (!scope.labels && !scope.things) throw new Error("Tick a label's value, or a thing.");
    if (scope.from && scope.to && Date.parse(scope.from) >= Date.parse(scope.to)) {
      throw new Error("The last day must not be before the first day.");
    }
    return scope;
  };

  const summary = h("p", { class: "muted", role: "status" });
  const details = h(
    "div",
    "contents",
    labelChoices(things, labels),
    choiceList("These things, whatever their labels", distinctThingNames(things), named),
    summary,
    h("div", "day-pair", field("First day", firstDay.control), field("Last day", lastDay.control)),
    h(
      "small",
      "",
      `Both days are optional. Readings outside them are hidden. Days are in ${zone}.`,
    ),
  );
  const update = () => {
    details.hidden = reach.value === "all";
    const covered = countCovered(things, chosenThings()).toLocaleString();
    summary.textContent = `This covers ${covered} of ${formatCount(things.length, "thing")} now.`;
  };
  update();
  const controls = [field("Limit access to", reach), details];
  return { element: h("div", { class: "contents", onchange: update }, controls), read };
}
