// The dialogs that swap a thing's sensor, rename the thing, and move it to another domain.

import { getJson, listAll, sendJson, serverNow } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { changeThing } from "../lib/edits.js";
import { checkbox, field, input, NAME_PROPS, select } from "../lib/forms.js";
import { thingHref } from "../lib/links.js";
import { readTime, timeField, timeValue } from "../lib/time-range.js";
import { button, card, notice, toast } from "../lib/ui.js";
import { endingCalibrations } from "./thing-corrections.js";

/** The role that a move needs in both domains. */
const MOVE_ROLE = "admin";

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
const statusHref = (context, thing) => `${thingHref(context.domain.domain, thing.thing)}/transfer`;

/**
 * Whether the device has made a thing. It may have done so since the dialog opened.
 * @param {DomainContext} context
 * @param {string} device
 */
async function isThing(context, device) {
  /** @type {Thing[]} */
  const matches = await listAll(context.paths.things, { search: device });
  return matches.some(({ thing }) => thing === device);
}

/**
 * The time of a thing's first reading, or the present if it has none.
 * @param {DomainContext} context
 * @param {string} thing
 */
async function firstReadingTime(context, thing) {
  /** @type {Page<{timestamp: string}>} */
  const { items } = await getJson(context.paths.thing(thing).metrics, { order: "asc", limit: 1 });
  return items.length ? Date.parse(items[0].timestamp) : serverNow();
}

/**
 * The calibrations end last, so that a refused swap changes nothing. A swap that is repeated finds
 * its alias in place, and only ends them.
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {{device: string, from: string, discard: boolean}} swap
 */
async function swapSensor(context, thing, { device, from, discard }) {
  if (device === thing.thing)
    throw new Error("That is this thing's own ID. Enter the new device's.");
  const absorbs = await isThing(context, device);
  if (absorbs) {
    await sendJson("POST", context.paths.thing(thing.thing).absorb, {
      thing: device,
      from,
      discard,
    });
  }
  await changeThing(context, thing, (current) => {
    const { aliases = [], corrections = [] } = current;
    const endings = endingCalibrations(current, from, `Sensor swapped for ${device}`);
    return {
      ...(!aliases.includes(device) && { aliases: [...aliases, device] }),
      ...(endings.length > 0 && { corrections: [...corrections, ...endings] }),
    };
  });
  if (absorbs) return location.assign(statusHref(context, thing));
  toast(`Readings from ${device} now go to this thing.`);
  await context.refresh();
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
async function openSwapDialog(context, thing) {
  const zone = context.domain.timezone;
  /** @type {Thing[]} */
  const things = await listAll(context.paths.things);
  const others = things.filter((other) => other.thing !== thing.thing);
  const device = input("device", "", { ...NAME_PROPS, list: "devices" });
  const warning = h("div", "messages");
  const swappedAt = timeField("Swapped at", "from", serverNow(), zone);
  device.addEventListener("input", async () => {
    const picked = device.value;
    const isOtherThing = others.some((other) => other.thing === picked);
    const text =
      `The thing ${picked} will be removed, and its keys revoked. ` +
      "Its readings since the swap come to this thing. This cannot be undone.";
    setChildren(warning, isOtherThing && notice(text, "warning"));
    // The suggested time keeps all the device's readings. A time that the user has entered stays.
    const time = isOtherThing ? await firstReadingTime(context, picked) : serverNow();
    if (device.value !== picked) return;
    swappedAt.querySelector("input")?.setAttribute("value", timeValue(time, zone));
  });
  const options = others.map((other) => h("option", { value: other.thing }, other.name));
  const fields = [
    h(
      "p",
      "",
      "The thing keeps its history and its rules. The old sensor's calibrations end at the swap.",
    ),
    field(
      "New device's ID",
      device,
      "Type it, or pick the thing that the device has already made.",
    ),
    h("datalist", { id: "devices" }, options),
    warning,
    swappedAt,
    checkbox("discard", "Discard the new device's readings from before the swap", false),
    h("small", "", "For a meter, also record the replacement on the Fields tab."),
  ];
  openFormDialog("Swap the sensor", fields, "Swap", (values) =>
    swapSensor(context, thing, {
      device: values.device,
      from: readTime(values.from, zone),
      discard: "discard" in values,
    }),
  );
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
function openRenameDialog(context, thing) {
  const fields = [
    h(
      "p",
      "",
      `The thing keeps its history. ${thing.thing} becomes an alias, so its device goes on writing.`,
    ),
    field("New ID", input("thing", thing.thing, NAME_PROPS)),
  ];
  openFormDialog("Rename the thing", fields, "Rename", async (values) => {
    await sendJson("POST", context.paths.thing(thing.thing).rename, { thing: values.thing });
    location.assign(statusHref(context, thing));
  });
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {Domain[]} targets
 */
function openMoveDialog(context, thing, targets) {
  /** @type {[string, string][]} */
  const options = targets.map(({ domain, name }) => [
    domain,
    name ? `${name} (${domain})` : domain,
  ]);
  const consequence =
    "The thing takes its history and its own settings along. Its keys are revoked, so its device " +
    "needs a key of the other domain. This domain's rules and profiles no longer apply to it.";
  const fields = [
    h("p", "", consequence),
    field("To the domain", select("domain", options)),
    field("ID in that domain", input("thing", thing.thing, NAME_PROPS)),
  ];
  openFormDialog("Move the thing", fields, "Move", async (values) => {
    const body = { domain: values.domain, thing: values.thing };
    await sendJson("POST", context.paths.thing(thing.thing).move, body);
    location.assign(statusHref(context, thing));
  });
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
export function transfersCard(context, thing) {
  const targets = context.domains.filter(
    ({ domain }) => domain !== context.domain.domain && context.can(MOVE_ROLE, domain),
  );
  const canMove = context.can(MOVE_ROLE) && targets.length > 0;
  const buttons = [
    button("Swap the sensor…", () => openSwapDialog(context, thing)),
    button("Rename…", () => openRenameDialog(context, thing)),
    canMove && button("Move…", () => openMoveDialog(context, thing, targets)),
  ];
  const latest = h("a", { href: statusHref(context, thing) }, "See the latest transfer");
  const text = h(
    "p",
    "muted",
    "The history is kept. Readings are copied in the background. ",
    latest,
  );
  return card("Sensor, ID and domain", buttons, h("div", "card-body", text));
}
