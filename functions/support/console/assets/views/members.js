// A domain's members and invitations.

import { listAll, sendJson } from "../lib/api.js";
import { openConfirmDialog, openFormDialog, showSecret } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { field, input } from "../lib/forms.js";
import { itemPath } from "../lib/paths.js";
import { ROLE_OPTIONS } from "../lib/roles.js";
import { table } from "../lib/tables.js";
import { badge, button, card, emptyState, page } from "../lib/ui.js";
import { grantFields, scopeCell } from "./grant-fields.js";
import { showLeftBehind } from "./left-behind.js";

/** @param {DomainContext} context */
async function openInviteDialog(context) {
  const grant = await grantFields(context, ROLE_OPTIONS);
  const fields = [
    grant.fields,
    field("For whom", input("name"), "Optional. Only admins see this."),
  ];
  openFormDialog("Invite someone", fields, "Create the link", async ({ name }) => {
    /** @type {Invitation} */
    const { link } = await sendJson("POST", context.paths.invitations, {
      ...grant.read(),
      name: name || null,
    });
    showSecret(
      "Invitation link",
      link,
      "Send this link to the person yourself. It works once, within 7 days.",
    );
    await context.refresh();
  });
}

/**
 * @param {DomainContext} context
 * @param {Member} member
 */
const isMe = (context, member) => member.username === context.me?.username;

/**
 * @param {DomainContext} context
 * @param {Member} member
 */
async function openRoleDialog(context, member) {
  const { username } = member;
  const grant = await grantFields(context, ROLE_OPTIONS, member);
  openFormDialog(`The role of ${username}`, grant.fields, "Save", async () => {
    /** @type {RemovalReply} */
    const reply = await sendJson(
      "PUT",
      itemPath(context.paths.memberships, username),
      grant.read(),
    );
    await context.refresh({ reloadIdentity: isMe(context, member) });
    showLeftBehind(username, reply);
  });
}

/**
 * @param {DomainContext} context
 * @param {Member} member
 */
function confirmRemove(context, member) {
  const { username } = member;
  const isLeaving = isMe(context, member);
  const question = {
    title: isLeaving ? "Leave this domain?" : `Remove ${username}?`,
    consequence:
      `${isLeaving ? "Your" : "Their"} access to this domain ends. ` +
      "An admin's invitations stop working, and the domain keys that the admin created " +
      "lose every right except writing readings.",
    submitLabel: isLeaving ? "Leave" : "Remove",
  };
  openConfirmDialog(question, async () => {
    /** @type {RemovalReply} */
    const reply = await sendJson("DELETE", itemPath(context.paths.memberships, username));
    if (isLeaving) history.replaceState(null, "", "#/");
    await context.refresh({ reloadIdentity: isLeaving });
    showLeftBehind(username, reply);
  });
}

/**
 * @param {DomainContext} context
 * @param {Member} member
 */
function memberActions(context, member) {
  const isAdmin = context.can("admin");
  const canRemove = isAdmin || isMe(context, member);
  const removeLabel = isMe(context, member) ? "Leave" : "Remove";
  return [
    isAdmin && button("Change role", () => openRoleDialog(context, member), "small"),
    canRemove && button(removeLabel, () => confirmRemove(context, member), "small quiet"),
  ];
}

/** @param {DomainContext} context */
async function membersCard(context) {
  /** @type {Member[]} */
  const members = await listAll(context.paths.memberships);
  /** @param {Member} member */
  const nameCell = (member) => [
    h("b", "", member.username),
    isMe(context, member) && h("span", "muted", " (you)"),
  ];
  /** @type {Column<Member>[]} */
  const columns = [
    ["Member", nameCell],
    ["Role", (member) => badge(member.role)],
    ["Sees", (member) => scopeCell(member.scope, context.domain.timezone)],
    ["", (member) => memberActions(context, member)],
  ];
  const whenEmpty = emptyState("members", "No members", "Only operators can see this domain.");
  return h("div", "card", table(columns, members, whenEmpty));
}

/**
 * @param {DomainContext} context
 * @param {Invitation} invitation
 */
function confirmRevoke(context, { id }) {
  const question = {
    title: "Revoke this invitation?",
    consequence: "Its link stops working.",
    submitLabel: "Revoke it",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", itemPath(context.paths.invitations, id));
    await context.refresh();
  });
}

/** @param {DomainContext} context */
async function invitationsCard(context) {
  /** @type {Invitation[]} */
  const invitations = await listAll(context.paths.invitations);
  /** @type {Column<Invitation>[]} */
  const columns = [
    ["For", (invitation) => invitation.name ?? h("span", "muted", "Not named")],
    ["Role", (invitation) => badge(invitation.role)],
    ["Sees", (invitation) => scopeCell(invitation.scope, context.domain.timezone)],
    ["By", (invitation) => invitation.created_by],
    ["Expires", (invitation) => relativeTime(invitation.expires, context.domain.timezone)],
    ["", (invitation) => button("Revoke", () => confirmRevoke(context, invitation), "small quiet")],
  ];
  const whenEmpty = emptyState(
    "channels",
    "No open invitations",
    "An invitation is a link that works once.",
  );
  return card("Open invitations", null, table(columns, invitations, whenEmpty));
}

/** @param {DomainContext} context */
export async function view(context) {
  const isAdmin = context.can("admin");
  const cards = await Promise.all([membersCard(context), isAdmin && invitationsCard(context)]);
  const inviteButton =
    isAdmin && button("Invite someone", () => openInviteDialog(context), "primary");
  const subtitle = context.scope ? "Your own access to this domain." : "Who can see this domain.";
  return page("Members", subtitle, inviteButton, cards);
}
