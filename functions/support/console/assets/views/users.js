// The list of all users, for operators.

import { sendJson } from "../lib/api.js";
import { openConfirmDialog, openFormDialog, showSecret } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { checkbox, field, input, USERNAME_PROPS } from "../lib/forms.js";
import { PATHS, userPaths } from "../lib/paths.js";
import { pagedTable } from "../lib/tables.js";
import { badge, button, emptyState, page } from "../lib/ui.js";
import { showLeftBehind } from "./left-behind.js";
import { profileFields, readProfileFields } from "./profile.js";

/** @param {string} username */
async function issueResetLink(username) {
  /** @type {{link: string}} */
  const { link } = await sendJson("POST", userPaths(username).resetLink);
  const instructions =
    `Send this link to ${username} yourself. ` +
    "It lets them choose a password, once and within a day. Using it revokes their API tokens.";
  showSecret("Password link", link, instructions);
}

/**
 * @param {ViewContext} context
 * @param {User} [user] The user to edit. If omitted, the dialog adds a user.
 */
function openUserDialog(context, user) {
  const fields = [
    !user && field("Username", input("username", "", USERNAME_PROPS)),
    profileFields(user),
    checkbox("operator", "Operator: may do everything, in every domain", user?.operator ?? false),
  ];
  openFormDialog(user ? `Edit ${user.username}` : "Add a user", fields, "Save", async (values) => {
    const body = { ...readProfileFields(values), operator: "operator" in values };
    if (user) {
      await sendJson("PATCH", userPaths(user.username).self, body);
    } else {
      await sendJson("POST", PATHS.users, { ...body, username: values.username });
      await issueResetLink(values.username);
    }
    await context.refresh();
  });
}

/**
 * @param {ViewContext} context
 * @param {User} user
 */
function confirmDelete(context, { username }) {
  const question = {
    title: `Delete ${username}?`,
    consequence:
      "Their memberships, tokens and sessions are deleted too. Their audit log entries are kept.",
    submitLabel: "Delete the user",
  };
  openConfirmDialog(question, async () => {
    /** @type {RemovalReply} */
    const reply = await sendJson("DELETE", userPaths(username).self);
    await context.refresh();
    showLeftBehind(username, reply);
  });
}

/**
 * @param {ViewContext} context
 * @param {User} user
 */
function userActions(context, user) {
  const isMe = user.username === context.me?.username;
  return [
    button("Edit", () => openUserDialog(context, user), "small"),
    button("Password link", () => issueResetLink(user.username), "small"),
    !isMe && button("Delete", () => confirmDelete(context, user), "small quiet"),
  ];
}

/** @param {User} user */
function nameCell({ username, name, operator }) {
  return [h("b", "", username), " ", operator && badge("Operator"), h("small", "block", name)];
}

/** @param {ViewContext} context */
export async function view(context) {
  /** @type {Column<User>[]} */
  const columns = [
    ["User", nameCell],
    ["Email", (user) => user.email],
    ["Joined", (user) => relativeTime(user.joined, undefined, "Unknown")],
    ["", (user) => userActions(context, user)],
  ];
  const whenEmpty = emptyState("members", "No users", "Add a user, or invite someone to a domain.");
  return page(
    "Users",
    "Most users join through an invitation to a domain.",
    button("Add a user", () => openUserDialog(context), "primary"),
    h("div", "card", await pagedTable(PATHS.users, {}, columns, whenEmpty)),
  );
}
