// The user's own profile, password and tokens.

import { getJson, sendJson, setToken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form, input, NEW_PASSWORD_PROPS, openConfirmDialog } from "../lib/forms.js";
import * as oidc from "../lib/oidc.js";
import { button, card, page, toast } from "../lib/ui.js";
import { keyList } from "./keys.js";
import { profile, profileFields } from "./users.js";

/** @param {ViewContext} context */
export async function view(context) {
  const username = context.me?.username;
  const path = `/v1/users/${username}`;
  /** @type {[User, Child, oidc.Provider | null]} */
  const [user, tokens, provider] = await Promise.all([
    getJson(path),
    keyList(context, `${path}/tokens`, "token"),
    oidc.getProvider(),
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
      input("password", "", NEW_PASSWORD_PROPS),
      "At least 8 characters. Your other sessions end.",
    ),
  ];
  /** @param {StringMap} values */
  const changePassword = async ({ current, password }) => {
    await sendJson("PUT", `${path}/password`, { current: current || null, password });
    /** @type {{token: string}} */
    const session = await sendJson("POST", "/v1/sessions", { username, password });
    setToken(session.token);
    toast("Your password is changed.");
    await context.refresh(true);
  };
  const disconnect = () =>
    openConfirmDialog(
      "Disconnect single sign-on?",
      "From then on you need a password to sign in.",
      "Disconnect",
      () => sendJson("DELETE", `${path}/identities`).then(() => toast("Disconnected.")),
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
            sendJson("PATCH", path, profile(values)).then(() => toast("Saved.")),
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
        button("Connect", () =>
          oidc.redirectToProvider(provider, { address: "#/account", connect: username }),
        ),
        button("Disconnect", disconnect, "quiet"),
      ]),
    tokens,
  );
}
