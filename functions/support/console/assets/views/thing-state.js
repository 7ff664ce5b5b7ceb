// The State tab of a thing: the desired state beside the state that the thing reported.

import { getJson, sendJson } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { field, form, parseObject, textarea } from "../lib/forms.js";
import { mergePatch, prettyJson } from "../lib/json.js";
import { badge, card, poll, toast } from "../lib/ui.js";

const POLL_SECONDS = 5;

/** @typedef {{desired: JsonObject, reported: JsonObject, delta: JsonObject, version: number}} State */
/** @typedef {{element: HTMLElement, show(state: State): void}} StateView */

/**
 * The form for the desired state. It follows the server until the user types into it.
 * @param {DomainContext} context
 * @param {string} path
 * @param {State} initial
 * @returns {StateView}
 */
function desiredEditor(context, path, initial) {
  let beforeEdit = initial.desired;
  let knownText = prettyJson(beforeEdit);
  const control = textarea("desired", knownText, 10);
  const save = async () => {
    const patch = mergePatch(beforeEdit, parseObject(control.value));
    // Each report of the thing raises the version, so only a change of `desired` is a conflict.
    /** @type {State} */
    const { desired, version } = await getJson(path);
    if (prettyJson(desired) !== knownText) {
      knownText = prettyJson(desired);
      throw new Error(
        `Someone else has changed the desired state to ${JSON.stringify(desired)}. ` +
          "Save again to apply your edits on top of that.",
      );
    }
    await sendJson("PATCH", path, { desired: patch, version });
    toast("Saved. The thing receives the change when it next fetches its state.");
    await context.refresh();
  };
  return {
    element: form(field("Desired state, as JSON", control), "Save", save),
    show({ desired }) {
      if (control.value !== prettyJson(beforeEdit)) return;
      beforeEdit = desired;
      knownText = prettyJson(desired);
      if (control.value !== knownText) control.value = knownText;
    },
  };
}

/** @returns {StateView} */
function desiredText() {
  const element = h("pre");
  return { element, show: ({ desired }) => setChildren(element, prettyJson(desired)) };
}

/** @param {State} state */
function reportedCard({ reported, delta }) {
  const differing = Object.keys(delta);
  const status = differing.length
    ? badge(`Waiting for ${differing.join(", ")}`, "warning")
    : badge("In sync", "success");
  const body = Object.keys(reported).length
    ? h("pre", "", prettyJson(reported))
    : h("p", "muted", "The thing has not reported a state yet.");
  return card("Reported", status, h("div", "card-body", body));
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
export async function thingState(context, thing) {
  const path = context.paths.thing(thing.thing).state;
  /** @type {State} */
  let shown = await getJson(path);
  const desired = context.canChangeThings() ? desiredEditor(context, path, shown) : desiredText();
  const reported = h("div", "stack", reportedCard(shown));
  desired.show(shown);
  poll(context.signal, POLL_SECONDS, async () => {
    /** @type {State} */
    const state = await getJson(path, {}, context.signal);
    if (state.version === shown.version) return;
    shown = state;
    desired.show(state);
    setChildren(reported, reportedCard(state));
  });
  return h(
    "div",
    "columns",
    card("Desired", null, h("div", "card-body", desired.element)),
    reported,
  );
}
