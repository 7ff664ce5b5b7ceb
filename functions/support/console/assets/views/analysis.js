// The Analysis page: one figure of one field, for groups of things and periods of time. The URL
// holds the question, so it can be shared and bookmarked.

import { answerToCsv, fetchAnswer } from "../lib/answer.js";
import { listAll, withQuery } from "../lib/api.js";
import { describeRange, isoDate } from "../lib/calendar.js";
import { h, setChildren } from "../lib/dom.js";
import { saveFile } from "../lib/downloads.js";
import { formatWithSettings, loadFieldsByThing } from "../lib/fields.js";
import { formatNumber, formatWarning } from "../lib/format.js";
import { needsThreshold } from "../lib/functions.js";
import { thingHref } from "../lib/links.js";
import { DAY_OPTIONS, questionFromParams, toQuery, weeklyWindow } from "../lib/question.js";
import { fieldChoices, hasLabel, loadLatestOf } from "../lib/things.js";
import { button, card, emptyState, errorState, loading, notice, page } from "../lib/ui.js";
import { QuestionForm } from "./analysis-form.js";

/** The fields to choose from are those of this many things, since each thing costs a read. */
const MAX_THINGS_SAMPLED = 1000;
const MAX_CELLS_SHOWN = 20_000;

/**
 * @param {DomainContext} context
 * @param {Thing[]} allThings
 * @param {string[]} labels
 * @returns {Promise<import("../lib/answer.js").Subjects>}
 */
async function loadSubjects(context, allThings, labels) {
  const things = allThings.filter((thing) => labels.every((label) => hasLabel(thing, label)));
  const sample = things.slice(0, MAX_THINGS_SAMPLED).map(({ thing }) => thing);
  const [fieldsByThing, latestByThing] = await Promise.all([
    loadFieldsByThing(context, { label: labels }),
    loadLatestOf(context.paths, sample),
  ]);
  return { things, fieldsByThing, latestByThing };
}

/** @param {import("../lib/answer.js").Subjects} subjects */
const choicesOf = ({ latestByThing, fieldsByThing }) =>
  fieldChoices(latestByThing.values(), fieldsByThing);

/**
 * Says in words what the table covers.
 * @param {Question} question
 * @param {TimeRange} range
 * @param {string} zone
 */
function caption(question, range, zone) {
  const { label, days, fn, threshold, top, bottom } = question;
  const parts = [
    `${describeRange(range, zone)} (${zone})`,
    days && (DAY_OPTIONS.find(([value]) => value === days)?.[1] ?? days),
    weeklyWindow({ ...question, days: "" }).replace("-", " to "),
    needsThreshold(fn) && `limit ${formatNumber(Number(threshold))}`,
    ...label.map((pair) => pair.replace(":", ": ")),
    top && `the highest ${top}`,
    bottom && `the lowest ${bottom}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {string} domain
 * @param {AnswerRow} row
 */
function tableRow(domain, { names, thing, settings, values }) {
  const headings = names.map((name) => {
    const link = thing && h("a", { class: "row-link", href: thingHref(domain, thing) }, name);
    return h("th", { scope: "row" }, link || name);
  });
  const cells = values.map((value) =>
    value === undefined
      ? h("td", { class: "figure muted", title: "No data" }, "–")
      : h("td", "figure", formatWithSettings(value, settings)),
  );
  return h("tr", "", headings, cells);
}

/**
 * @param {string} domain
 * @param {Answer} answer
 */
function answerTable(domain, { title, groupHeadings, columns, rows }) {
  const shown = rows.slice(0, Math.floor(MAX_CELLS_SHOWN / columns.length));
  const headings = [
    groupHeadings.map((text) => h("th", { scope: "col" }, text)),
    columns.map((text) => h("th", { scope: "col", class: "figure" }, text)),
  ];
  const body = shown.map((row) => tableRow(domain, row));
  const table = h("table", "", h("thead", "", h("tr", "", headings)), h("tbody", "", body));
  const remark = `These are the first ${shown.length} of ${rows.length} rows. The download has all.`;
  return [
    h("div", { class: "grid-table", tabindex: 0, role: "region", "aria-label": title }, table),
    shown.length < rows.length && h("div", "card-foot muted", remark),
  ];
}

/**
 * @param {Domain} domain
 * @param {Question} question
 * @param {Answer} answer
 */
function answerCard({ domain, timezone }, question, answer) {
  const { range, warnings } = answer;
  const days = `${isoDate(range.from, timezone)}-to-${isoDate(range.to - 1, timezone)}`;
  const download = () =>
    saveFile(answerToCsv(answer), `${domain}-${question.field}-${question.fn}-${days}.csv`);
  const hasFigures = answer.columns.length > 0;
  const hint = "These things have no such values in this range.";
  return card(
    answer.title,
    hasFigures && button("Download CSV", download, "small"),
    h(
      "div",
      "answer-notes",
      h("p", "muted", caption(question, range, timezone)),
      warnings.map((warning) => notice(formatWarning(warning, timezone), "warning")),
    ),
    hasFigures ? answerTable(domain, answer) : emptyState("analysis", "No figures", hint),
  );
}

/**
 * Goes to the URL of a question. A question that cannot be asked throws an error for the form.
 * @param {DomainContext} context
 * @param {Question} question
 */
async function ask(context, question) {
  toQuery(question, context.domain.timezone);
  const href = withQuery(`${context.href}/analysis`, { ...question });
  if (href === location.hash) await context.refresh();
  else location.assign(href);
}

/** @param {DomainContext} context */
export async function view(context) {
  const question = questionFromParams(context.params);
  /** @type {Thing[]} */
  const things = await listAll(context.paths.things);
  const subjects = await loadSubjects(context, things, question.label);
  const questionForm = new QuestionForm(question, things, async (labels) =>
    choicesOf(await loadSubjects(context, things, labels)),
  );
  questionForm.setChoices(choicesOf(subjects), question.field);
  const result = h("div", "answer");
  const showAnswer = async () => {
    setChildren(result, loading());
    try {
      const answer = await fetchAnswer(context, question, subjects);
      setChildren(result, answerCard(context.domain, question, answer));
    } catch (error) {
      setChildren(result, h("div", "card", errorState(error, showAnswer)));
    }
    // On a phone the form fills the screen.
    if (result.getBoundingClientRect().top > innerHeight * 0.8) result.scrollIntoView();
  };
  if (question.field) showAnswer();
  const subtitle = "Compare things or groups of things, period by period.";
  const formElement = questionForm.render((asked) => ask(context, asked));
  return page("Analysis", subtitle, null, h("div", "card card-body", formElement), result);
}
