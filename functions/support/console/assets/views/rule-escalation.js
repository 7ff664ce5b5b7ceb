// The rule editor's inputs for escalation steps.

import { h } from "../lib/dom.js";
import { checkboxGroup, checkedNames, field, input, splitWords } from "../lib/forms.js";
import { button } from "../lib/ui.js";

const MAX_STEPS = 5;
const AFTER_PREFIX = "escalate-after ";
const AFTER_HINT = "Counted from the first notification.";

/** @param {string | number} id */
const channelsName = (id) => `escalate-to ${id}`;

/**
 * @param {number} id
 * @param {EscalationStep} step
 * @param {string[]} [channelNames]
 */
function stepFields(id, step, channelNames) {
  const after = input(`${AFTER_PREFIX}${id}`, step.after, { required: true, placeholder: "30m" });
  const channels = channelNames
    ? checkboxGroup({
        legend: "Escalate to",
        prefix: `${channelsName(id)} `,
        names: channelNames,
        checked: step.channels,
        whenEmpty: "There are no channels yet.",
      })
    : field("Escalate to", input(channelsName(id), step.channels.join(" "), { required: true }));
  return [field("If not acknowledged within", after, AFTER_HINT), channels];
}

/**
 * The steps of a rule, with buttons to add and remove steps.
 * @param {Rule} rule
 * @param {string[]} [channelNames] Omitted for an editor, who cannot list channels and types them.
 */
export function escalationFields(rule, channelNames) {
  const steps = h("div", "stack");
  const addButton = button("Add an escalation step", () => addStep().focus(), "small");
  let nextId = 0;

  /**
   * Returns the new step's first input.
   * @param {EscalationStep} step
   */
  function addStep(step = { after: "", channels: [] }) {
    const remove = () => {
      row.remove();
      addButton.disabled = false;
      addButton.focus();
    };
    const fields = h("div", "columns", stepFields(nextId, step, channelNames));
    const row = h("div", "", fields, button("Remove this step", remove, "small quiet"));
    nextId += 1;
    steps.append(row);
    addButton.disabled = steps.children.length >= MAX_STEPS;
    return row.getElementsByTagName("input")[0];
  }

  for (const step of rule.escalate ?? []) addStep(step);
  return [steps, h("div", "", addButton)];
}

/**
 * @param {StringMap} values
 * @returns {EscalationStep[]}
 */
export function readEscalation(values) {
  return checkedNames(values, AFTER_PREFIX).map((id) => {
    const name = channelsName(id);
    return {
      after: values[`${AFTER_PREFIX}${id}`].trim(),
      channels: name in values ? splitWords(values[name]) : checkedNames(values, `${name} `),
    };
  });
}

/**
 * A line for each step, for the list of rules.
 * @param {Rule} rule
 */
export const escalationLines = ({ escalate = [] }) =>
  escalate.map((step) => h("small", "block", `after ${step.after}: ${step.channels.join(", ")}`));
