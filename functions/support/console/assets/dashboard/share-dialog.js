// The dialog that lists a dashboard's share links, and revokes them.

import { listAll, sendJson } from "../lib/api.js";
import { openConfirmDialog, openDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount, relativeTime } from "../lib/format.js";
import { itemPath } from "../lib/paths.js";
import { table } from "../lib/tables.js";
import { compareText } from "../lib/things.js";
import { badge, button, emptyState, notice } from "../lib/ui.js";
import { describeScope } from "../views/scope-picker.js";
import { dashboardTitle } from "./kinds.js";
import { openLinksByLabelDialog, openNewLinkDialog } from "./new-share-links.js";

/**
 * The links of one dashboard, and the function that shows a changed list.
 * @typedef {object} LinkList
 * @property {DomainContext} context
 * @property {string} path
 * @property {ShareLink[]} links
 * @property {(links: ShareLink[]) => void} show
 */

/**
 * @param {LinkList} list
 * @param {ShareLink} link
 */
function confirmRevoke({ path, links, show }, link) {
  const question = {
    title: `Revoke ${link.name ?? "this link"}?`,
    consequence: "It stops working within 5 seconds, also on screens that show it now.",
    submitLabel: "Revoke it",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", itemPath(path, link.id));
    show(links.filter((other) => other !== link));
  });
}

/**
 * @param {LinkList} list
 * @param {ShareLink[]} paused
 */
function confirmTakeOver({ context, links, show }, paused) {
  const question = {
    title: `Take over ${formatCount(paused.length, "link")}?`,
    consequence:
      "The links work again, for everyone who has a copy. If the former admin may have kept " +
      "copies and must not see this dashboard, revoke the links and make new ones.",
    submitLabel: "Take over",
  };
  openConfirmDialog(question, async () => {
    for (const link of paused) {
      /** @type {ShareLink} */
      const taken = await sendJson("POST", context.paths.takeOverKey(link.id));
      Object.assign(link, { created_by: taken.created_by, restricted: false });
    }
    show(links);
  });
}

/** @param {LinkList} list */
function pausedNotice(list) {
  const paused = list.links.filter((link) => link.restricted);
  if (!paused.length) return null;
  const text = "Some links are paused, because whoever made them is no longer an admin.";
  const takeOver = button("Take over…", () => confirmTakeOver(list, paused), "small");
  return notice([text, takeOver], "warning");
}

/** @param {LinkList} list */
function linkTable(list) {
  const zone = list.context.domain.timezone;
  /** @type {Column<ShareLink>[]} */
  const columns = [
    [
      "Name",
      (link) => [
        h("b", "", link.name ?? "Not named"),
        link.restricted && [" ", badge("Paused", "warning")],
        h(
          "small",
          "block",
          relativeTime(link.created, zone),
          link.created_by && ` by ${link.created_by}`,
        ),
      ],
    ],
    ["Shows", (link) => describeScope(link.scope, zone)],
    ["Expires", (link) => relativeTime(link.expires, zone)],
    ["", (link) => button("Revoke", () => confirmRevoke(list, link), "small quiet")],
  ];
  const sorted = [...list.links].sort((a, b) => compareText(a.name ?? "", b.name ?? ""));
  const hint = "A link shows this dashboard to someone who has no account.";
  return h("div", "card", table(columns, sorted, emptyState("keys", "No links", hint)));
}

/**
 * The buttons stay in place while the list changes, so that they keep the keyboard's focus.
 * @param {DomainContext} context
 * @param {Dashboard} dashboard
 * @param {ShareLink[]} links
 */
function linkManager(context, dashboard, links) {
  const shown = h("div", "stack");
  /** @type {LinkList} */
  const list = {
    context,
    path: context.paths.shares(dashboard.name),
    links,
    // The server's list can lag a moment behind a change, so changes are applied to this copy.
    show: (changed) => {
      list.links = changed;
      setChildren(shown, pausedNotice(list), linkTable(list));
    },
  };
  list.show(links);
  /** @param {ShareLink[]} created */
  const onCreated = (created) => list.show([...list.links, ...created]);
  const target = () => ({ context, path: list.path, dashboard, links: list.links, onCreated });
  const buttons = [
    button("New link", () => openNewLinkDialog(target()), "primary"),
    button("A link for each…", () => openLinksByLabelDialog(target())),
  ];
  return [h("div", "toolbar unpadded", buttons), shown];
}

/**
 * Opens the dialog. It is for admins.
 * @param {DomainContext} context
 * @param {Dashboard} dashboard
 */
export async function shareDialog(context, dashboard) {
  /** @type {ShareLink[]} */
  const links = await listAll(context.paths.shares(dashboard.name));
  const explanation =
    "Anyone who has a link can see this dashboard without signing in, and can change nothing.";
  /** @param {() => void} close */
  const body = (close) => [
    h("p", "muted", explanation),
    linkManager(context, dashboard, links),
    h("div", "actions", button("Close", close)),
  ];
  openDialog(`Share “${dashboardTitle(dashboard)}”`, body, "wide");
}
