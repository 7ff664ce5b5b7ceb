// The form that asks a question on the Analysis page.

import { BUCKET_SIZES, rangeChoiceFields } from "../lib/calendar.js";
import { h, setChildren } from "../lib/dom.js";
import {
  field,
  form,
  input,
  numberInput,
  parseInteger,
  parseNumber,
  select,
} from "../lib/forms.js";
import { FUNCTIONS, needsThreshold } from "../lib/functions.js";
import { DAY_OPTIONS, questionFromParams } from "../lib/question.js";
import { including, SelectChain } from "../lib/select-chain.js";
import { commonLabelKeys, commonLabels } from "../lib/things.js";
import { errorMessage, errorToast } from "../lib/ui.js";

/** @typedef {import("../lib/select-chain.js").Options} Options */

/** @type {Options} */
const RANK_OPTIONS = [
  ["", "All rows"],
  ["top", "The highest"],
  ["bottom", "The lowest"],
];
const DEFAULT_RANK_COUNT = 5;
const MAX_RANK_COUNT = 100;

/**
 * Shows a control's field or hides it. A hidden control is left out of the form's values.
 * @param {HTMLInputElement | HTMLSelectElement} control
 * @param {boolean} isShown
 */
function showField(control, isShown) {
  control.disabled = !isShown;
  if (control.parentElement) control.parentElement.hidden = !isShown;
}

export class QuestionForm {
  /** @type {FieldChoice[]} */
  choices = [];

  /**
   * @param {Question} question
   * @param {Thing[]} things All things of the domain.
   * @param {(labels: string[]) => Promise<FieldChoice[]>} loadChoices
   */
  constructor(question, things, loadChoices) {
    const { fn, threshold, every, top, bottom } = question;
    const onchange = () => this.showRelevantFields();
    this.question = question;
    this.loadChoices = loadChoices;
    this.labels = new SelectChain(
      {
        label: "Things",
        nextLabel: "And with",
        alone: [["", "All things"]],
        options: commonLabels(things).map((label) => [label, label.replace(":", ": ")]),
      },
      question.label,
      () => this.reloadChoices().catch((error) => errorToast(errorMessage(error))),
    );
    this.groups = new SelectChain(
      {
        label: "One row for each",
        nextLabel: "And for each",
        alone: [
          ["thing", "Thing"],
          ["all", "All together"],
        ],
        options: commonLabelKeys(things).map((key) => [`label:${key}`, key]),
      },
      question.by,
      onchange,
    );
    this.field = select("field", [], null, {
      required: true,
      onchange: () => this.suggestFunction(),
    });
    this.fn = select("fn", including([...FUNCTIONS], fn), fn, { onchange });
    this.threshold = numberInput("threshold", threshold ? Number(threshold) : null, {
      required: true,
    });
    this.every = select("every", including([["", "Whole range"], ...BUCKET_SIZES], every), every, {
      onchange,
    });
    this.offset = input("offset", question.offset, { placeholder: "9h, 14d, 3mo" });
    this.rank = select("rank", RANK_OPTIONS, (top && "top") || (bottom && "bottom"), { onchange });
    this.count = numberInput("count", Number(top || bottom) || DEFAULT_RANK_COUNT, {
      required: true,
      inputmode: "numeric",
    });
  }

  /**
   * Offers these fields, and keeps the chosen one if it is among them.
   * @param {FieldChoice[]} choices
   * @param {string} chosen
   */
  setChoices(choices, chosen) {
    this.choices = choices;
    const shown = choices.filter((choice) => !choice.settings.hidden || choice.field === chosen);
    /** @type {Options} */
    const options = shown.map((choice) => [choice.field, choice.label]);
    setChildren(this.field, [...select("", including(options, chosen), chosen).options]);
    if (chosen) {
      this.field.value = chosen;
    } else {
      this.field.selectedIndex = 0;
      this.suggestFunction();
    }
  }

  async reloadChoices() {
    const labels = this.labels.values;
    const choices = await this.loadChoices(labels);
    if (labels !== this.labels.values) return;
    const kept = choices.find((choice) => choice.field === this.field.value);
    this.setChoices(choices, kept?.field ?? "");
    this.suggestFunction();
  }

  /** The mean of a meter's readings says nothing, so a meter gets its use. */
  suggestFunction() {
    const choice = this.choices.find((candidate) => candidate.field === this.field.value);
    if (choice?.settings.counter && this.fn.value === "mean") this.fn.value = "increase";
  }

  showRelevantFields() {
    const hasRows = this.groups.values[0] !== "all";
    showField(this.threshold, needsThreshold(this.fn.value));
    showField(this.offset, Boolean(this.every.value));
    showField(this.rank, hasRows);
    showField(this.count, hasRows && Boolean(this.rank.value));
  }

  /**
   * @param {StringMap} values
   * @returns {Question}
   */
  read({ rank, count, ...values }) {
    const params = new URLSearchParams(values);
    params.set("threshold", String(parseNumber(values.threshold, "Limit") ?? ""));
    if (rank) params.set(rank, String(parseInteger(count, "How many", 1, MAX_RANK_COUNT) ?? ""));
    return { ...questionFromParams(params), label: this.labels.values, by: this.groups.values };
  }

  /** @param {(question: Question) => unknown} ask */
  render(ask) {
    const { days, start, end } = this.question;
    const rows = [
      [
        this.labels.element,
        field("Field", this.field),
        field("Figure", this.fn),
        field("Limit", this.threshold),
      ],
      [
        rangeChoiceFields(this.question),
        field("Only on", select("days", including(DAY_OPTIONS, days), days)),
        field("Only from", input("start", start, { type: "time" })),
        field("Only until", input("end", end, { type: "time" })),
      ],
      [
        this.groups.element,
        field("One column for each", this.every),
        field("Shift periods by", this.offset),
        field("Keep", this.rank),
        field("How many", this.count),
      ],
    ];
    this.showRelevantFields();
    const fields = rows.map((row) => h("div", "question-row", row));
    return form(fields, "Show", (values) => ask(this.read(values)));
  }
}
