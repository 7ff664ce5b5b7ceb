// The State tab of a thing: the desired state beside the state that the thing reported.

import { getJson, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form, parseObject, textarea } from "../lib/forms.js";
import { mergePatch, prettyJson } from "../lib/json.js";
import { badge, card, toast } from "../lib/ui.js";

/** @typedef {{desired: JsonObject, reported: JsonObject, delta: JsonObject, version: number}} State */

/**
 * @param {DomainContext} context
 * @param {string} path
 * @param {State} state
 */
function desiredCard(context, path, { desired, version }) {
  /** @param {StringMap} values */
  const save = async (values) => {
    const patch = mergePatch(desired, parseObject(values.desired));
    await sendJson("PATCH", path, { desired: patch, version });
    toast("Saved. The thing receives the change when it next fetches its state.");
    await context.refresh();
  };
  const json = prettyJson(desired);
  const body = context.can("editor")
    ? form(field("Desired state, as JSON", textarea("desired", json, 10)), "Save", save)
    : h("pre", "", json);
  return card("Desired", null, h("div", "card-body", body));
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
  const state = await getJson(path);
  return h("div", "columns", desiredCard(context, path, state), reportedCard(state));
}
