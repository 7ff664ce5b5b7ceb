// All users, for operators.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { ask, checkbox, confirm, field, input, showOnce, USERNAME } from "../lib/forms.js";
import { badge, button, empty, page, pagedTable } from "../lib/ui.js";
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

/** @param {Values} values */
export const profile = ({ name, email }) => ({ name: name || null, email: email || null });

/** @param {string} username */
async function resetLink(username) {
  /** @type {{link: string}} */
  const { link } = await call("POST", `/v1/users/${username}/reset-link`);
  showOnce(
    "Password link",
    link,
    `Send it to ${username} yourself. It lets them choose a password, once and within a day. That ends their API tokens.`,
  );
}

/** @param {Place} place @param {User} [user] */
function edit(place, user) {
  const fields = [
    !user && field("Username", input("username", "", USERNAME)),
    profileFields(user),
    checkbox("operator", "Operator: may do everything, in every domain", user?.operator ?? false),
  ];
  ask(user ? `Edit ${user.username}` : "Add a user", fields, "Save", async (values) => {
    const body = { ...profile(values), operator: "operator" in values };
    if (user) await call("PATCH", `/v1/users/${user.username}`, body);
    else
      await call("POST", "/v1/users", { ...body, username: values.username }).then(() =>
        resetLink(values.username),
      );
    await place.refresh();
  });
}

/** @param {Place} place */
export async function view(place) {
  /** @param {User} user */
  const remove = ({ username }) =>
    confirm(
      `Delete ${username}?`,
      "Their memberships, tokens and sessions go too. What they did stays in the audit logs.",
      "Delete the user",
      async () => {
        /** @type {import("./members.js").Departure} */
        const reply = await call("DELETE", `/v1/users/${username}`);
        await place.refresh();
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
    ["Joined", (user) => ago(user.joined, undefined, "Unknown")],
    [
      "",
      (user) => [
        button("Edit", () => edit(place, user), "small"),
        button("Password link", () => resetLink(user.username), "small"),
        user.username !== place.me?.username && button("Delete", () => remove(user), "small quiet"),
      ],
    ],
  ];
  return page(
    "Users",
    "Most people come by a domain's invitation.",
    button("Add a user", () => edit(place), "primary"),
    h(
      "div",
      "card",
      await pagedTable(
        "/v1/users",
        {},
        columns,
        empty("members", "No users", "Add one, or invite one to a domain."),
      ),
    ),
  );
}
