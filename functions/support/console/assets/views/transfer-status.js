// The page that follows a transfer: the job that absorbs, renames or moves a thing.

import { ApiError, getJson } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { thingHref } from "../lib/links.js";
import { emptyState, notice, page, poll } from "../lib/ui.js";

const POLL_SECONDS = 2;
const TITLES = { absorb: "Sensor swap", rename: "Rename", move: "Move" };

/** @param {Transfer} transfer */
function route({ kind, source, target }) {
  /** @param {TransferPlace} place */
  const describe = ({ domain, thing }) => {
    if (!thing) return "another domain";
    return kind === "move" ? `${thing} in ${domain}` : thing;
  };
  return `From ${describe(source)} to ${describe(target)}`;
}

/** @param {Transfer} transfer */
function progress({ state, copied, detail }) {
  const readings = formatCount(copied, "reading");
  if (state === "done") return notice(`Done: ${readings} copied.`, "success");
  if (state === "failed")
    return notice([`Failed after ${readings}`, detail ? `: ${detail}` : "."], "error");
  return [
    h("progress", { "aria-label": "Copying" }),
    h(
      "p",
      "",
      `${readings} copied so far. Copying starts within about a minute, and goes on if you leave this page.`,
    ),
  ];
}

/** @param {Transfer} transfer */
function revokedKeys({ revoked_keys: keys }) {
  const names = keys.map(({ id, name }) => name ?? id).join(", ");
  const text = `These keys are revoked: ${names}. A device that used one needs a new key.`;
  return keys.length > 0 && notice(text, "warning");
}

/** @param {Transfer} transfer */
function targetLink({ target: { domain, thing } }) {
  if (!domain || !thing) return null;
  return h("a", { class: "button primary", href: thingHref(domain, thing) }, "Open the thing");
}

/**
 * @param {DomainContext} context
 * @param {string} thing The transfer's source or target.
 */
export async function transferPage(context, thing) {
  const path = context.paths.thing(thing).transfer;
  /** @type {Transfer} */
  let transfer;
  try {
    transfer = await getJson(path);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    const text = "No readings were transferred from or to this thing recently.";
    return page(
      "Transfer",
      thing,
      null,
      h("div", "card", emptyState("things", "No transfer", text)),
    );
  }
  const status = h("div", { class: "card card-body stack", role: "status" });
  const show = () => setChildren(status, progress(transfer), revokedKeys(transfer));
  show();
  poll(context.signal, POLL_SECONDS, async () => {
    if (transfer.state !== "running") return;
    const previous = JSON.stringify(transfer);
    transfer = await getJson(path, {}, context.signal);
    if (JSON.stringify(transfer) !== previous) show();
  });
  return page(TITLES[transfer.kind], route(transfer), targetLink(transfer), status);
}
