// The profile fields, which the account page and the users page share.

import { field, input } from "../lib/forms.js";

/** @param {User} [user] */
export const profileFields = (user) => [
  field("Display name", input("name", user?.name)),
  field(
    "Email",
    input("email", user?.email, { type: "email" }),
    "Email channels send alerts to this address.",
  ),
];

/** @param {StringMap} values */
export const readProfileFields = ({ name, email }) => ({
  name: name || null,
  email: email || null,
});
