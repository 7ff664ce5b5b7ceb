// All users, for operators.

import { sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import {
  checkbox,
  field,
  input,
  openConfirmDialog,
  openFormDialog,
  showSecret,
  USERNAME_PROPS,
} from "../lib/forms.js";
import { badge, button, emptyState, page, pagedTable } from "../lib/ui.js";
import { showLeftBehind } from "./members.js";

/** @param {User} [user] */
export const profileFields = (user) => [
  field("Display name", input("name", user?.name)),
  field(
    "Email",
    input("email", user?.email, { type: "email" }),
    "Email channels send alerts to it.",
  ),
];

/** @param {StringMap} values */
export const profile = ({ name, email }) => ({ name: name || null, email: email || null });

/** @param {string} username */
async function resetLink(username) {
  /** @type {{link: string}} */
  const { link } = await sendJson("POST", `/v1/users/${username}/reset-link`);
  showSecret(
    "Password link",
    link,
    `Send it to ${username} yourself. It lets them choose a password, once and within a day. That ends their API tokens.`,
  );
}

/** @param {ViewContext} context @param {User} [user] */
function edit(context, user) {
  const fields = [
    !user && field("Username", input("username", "", USERNAME_PROPS)),
    profileFields(user),
    checkbox("operator", "Operator: may do everything, in every domain", user?.operator ?? false),
  ];
  openFormDialog(user ? `Edit ${user.username}` : "Add a user", fields, "Save", async (values) => {
    const body = { ...profile(values), operator: "operator" in values };
    if (user) await sendJson("PATCH", `/v1/users/${user.username}`, body);
    else
      await sendJson("POST", "/v1/users", { ...body, username: values.username }).then(() =>
        resetLink(values.username),
      );
    await context.refresh();
  });
}

/** @param {ViewContext} context */
export async function view(context) {
  /** @param {User} user */
  const remove = ({ username }) =>
    openConfirmDialog(
      `Delete ${username}?`,
      "Their memberships, tokens and sessions go too. What they did stays in the audit logs.",
      "Delete the user",
      async () => {
        /** @type {import("./members.js").Departure} */
        const reply = await sendJson("DELETE", `/v1/users/${username}`);
        await context.refresh();
        showLeftBehind(username, reply);
      },
    );
  /** @type {import("../lib/ui.js").Column<User>[]} */
  const columns = [
    [
      "User",
      (user) => [
        h("b", "", user.username),
        " ",
        user.operator && badge("Operator"),
        h("small", "block", user.name),
      ],
    ],
    ["Email", (user) => user.email],
    ["Joined", (user) => relativeTime(user.joined, undefined, "Unknown")],
    [
      "",
      (user) => [
        button("Edit", () => edit(context, user), "small"),
        button("Password link", () => resetLink(user.username), "small"),
        user.username !== context.me?.username &&
          button("Delete", () => remove(user), "small quiet"),
      ],
    ],
  ];
  return page(
    "Users",
    "Most people come by a domain's invitation.",
    button("Add a user", () => edit(context), "primary"),
    h(
      "div",
      "card",
      await pagedTable(
        "/v1/users",
        {},
        columns,
        emptyState("members", "No users", "Add one, or invite one to a domain."),
      ),
    ),
  );
}
