// The signed-in user's own profile, password, single sign-on and API tokens.

import { getJson, sendJson, setToken } from "../lib/api.js";
import { openConfirmDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, form, input, NEW_PASSWORD_PROPS } from "../lib/forms.js";
import * as oidc from "../lib/oidc.js";
import { PATHS, userPaths } from "../lib/paths.js";
import { button, card, page, toast } from "../lib/ui.js";
import { keyList } from "./key-list.js";
import { profileFields, readProfileFields } from "./profile.js";

/** @param {User} user */
function profileCard(user) {
  /** @param {StringMap} values */
  const save = async (values) => {
    await sendJson("PATCH", userPaths(user.username).self, readProfileFields(values));
    toast("Saved.");
  };
  return card("Profile", null, h("div", "card-body", form(profileFields(user), "Save", save)));
}

/**
 * @param {ViewContext} context
 * @param {string} username
 */
function passwordCard(context, username) {
  const fields = [
    // Password managers use this input to tell whose password is changing.
    input("username", username, { hidden: true, autocomplete: "username" }),
    field(
      "Current password",
      input("current", "", { type: "password", autocomplete: "current-password" }),
      "Leave it empty if you have no password yet.",
    ),
    field(
      "New password",
      input("password", "", NEW_PASSWORD_PROPS),
      "At least 8 characters. Your other sessions will end.",
    ),
  ];
  /** @param {StringMap} values */
  const changePassword = async ({ current, password }) => {
    await sendJson("PUT", userPaths(username).password, { current: current || null, password });
    // A new password ends all of the user's sessions, including this one.
    /** @type {{token: string}} */
    const session = await sendJson("POST", PATHS.sessions, { username, password });
    setToken(session.token);
    toast("Your password has been changed.");
    await context.refresh({ reloadIdentity: true });
  };
  return card(
    "Password",
    null,
    h("div", "card-body", form(fields, "Set the password", changePassword)),
  );
}

/** @param {string} username */
function confirmDisconnect(username) {
  const question = {
    title: "Disconnect single sign-on?",
    consequence: "You will need a password to sign in.",
    submitLabel: "Disconnect",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", userPaths(username).identities);
    toast("Disconnected.");
  });
}

/**
 * @param {oidc.Provider} provider
 * @param {string} username
 */
function singleSignOnCard(provider, username) {
  const intent = { returnTo: "#/account", connectUser: username };
  return card("Single sign-on", [
    button("Connect", () => oidc.redirectToProvider(provider, intent)),
    button("Disconnect", () => confirmDisconnect(username), "quiet"),
  ]);
}

/** @param {ViewContext} context */
export async function view(context) {
  // The router opens this view only for a caller with a username.
  const username = /** @type {string} */ (context.me?.username);
  const paths = userPaths(username);
  /** @type {[User, Child, oidc.Provider | null]} */
  const [user, tokens, provider] = await Promise.all([
    getJson(paths.self),
    keyList(context, { path: paths.tokens, noun: "token" }),
    oidc.getProvider(),
  ]);
  return page(
    "Your account",
    username,
    null,
    h("div", "columns", profileCard(user), passwordCard(context, username)),
    provider && singleSignOnCard(provider, username),
    tokens,
  );
}
