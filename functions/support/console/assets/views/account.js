// The user's own profile, password and tokens.

import { call, get, setToken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { confirm, field, form, input, NEW_PASSWORD } from "../lib/forms.js";
import * as oidc from "../lib/oidc.js";
import { button, card, page, toast } from "../lib/ui.js";
import { keyring } from "./keys.js";
import { profile, profileFields } from "./users.js";

/** @param {Place} place */
export async function view(place) {
  const username = place.me?.username;
  const path = `/v1/users/${username}`;
  /** @type {[User, Child, oidc.Provider | null]} */
  const [user, tokens, provider] = await Promise.all([
    get(path),
    keyring(place, `${path}/tokens`, "token"),
    oidc.provider(),
  ]);
  const passwords = [
    input("username", username, { hidden: true, autocomplete: "username" }),
    field(
      "Current password",
      input("current", "", { type: "password", autocomplete: "current-password" }),
      "Leave it empty if you have none yet.",
    ),
    field(
      "New password",
      input("password", "", NEW_PASSWORD),
      "At least 8 characters. Your other sessions end.",
    ),
  ];
  /** @param {Values} values */
  const changePassword = async ({ current, password }) => {
    await call("PUT", `${path}/password`, { current: current || null, password });
    /** @type {{token: string}} */
    const session = await call("POST", "/v1/sessions", { username, password });
    setToken(session.token);
    toast("Your password is changed.");
    await place.refresh(true);
  };
  const disconnect = () =>
    confirm(
      "Disconnect single sign-on?",
      "From then on you need a password to sign in.",
      "Disconnect",
      () => call("DELETE", `${path}/identities`).then(() => toast("Disconnected.")),
    );
  return page(
    "Your account",
    username,
    null,
    h(
      "div",
      "columns",
      card(
        "Profile",
        null,
        h(
          "div",
          "card-body",
          form(profileFields(user), "Save", (values) =>
            call("PATCH", path, profile(values)).then(() => toast("Saved.")),
          ),
        ),
      ),
      card(
        "Password",
        null,
        h("div", "card-body", form(passwords, "Set the password", changePassword)),
      ),
    ),
    provider &&
      card("Single sign-on", [
        button("Connect", () => oidc.leave(provider, { address: "#/account", connect: username })),
        button("Disconnect", disconnect, "quiet"),
      ]),
    tokens,
  );
}
