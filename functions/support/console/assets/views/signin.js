// The pages before a session starts: signing in, resetting a password and accepting an invitation.

import { getJson, getToken, sendJson, setToken, withQuery } from "../lib/api.js";
import { applyBrand, brandHeading, loadBrand } from "../lib/brand.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { field, form, input, NEW_PASSWORD_PROPS, USERNAME_PROPS } from "../lib/forms.js";
import { domainHref } from "../lib/links.js";
import * as oidc from "../lib/oidc.js";
import { PATHS, userPaths } from "../lib/paths.js";
import { button, errorMessage, notice, toast } from "../lib/ui.js";

/**
 * @param {string} title
 * @param {Child[]} body
 */
function centredPage(title, ...body) {
  return h(
    "main",
    "signin-page",
    brandHeading(),
    h("div", "card", h("h1", { tabindex: -1 }, title), body),
  );
}

/** @param {string} label */
const usernameField = (label) =>
  field(label, input("username", "", { ...USERNAME_PROPS, autocomplete: "username" }));

/** @param {string} label */
const newPasswordField = (label) =>
  field(label, input("password", "", NEW_PASSWORD_PROPS), "At least 8 characters.");

function credentialFields() {
  const props = { type: "password", required: true, autocomplete: "current-password" };
  return [usernameField("Username"), field("Password", input("password", "", props))];
}

/** @param {JsonObject} credentials */
async function startSession(credentials) {
  /** @type {{token: string, is_new: boolean}} */
  const session = await sendJson("POST", PATHS.sessions, credentials);
  setToken(session.token);
  return session;
}

/**
 * Opens a page of the console. It replaces the history entry, which may contain a link's secret.
 * @param {ViewContext} context
 * @param {string} href
 */
function enterConsole(context, href) {
  history.replaceState(null, "", href);
  return context.refresh({ reloadIdentity: true });
}

/**
 * @param {ViewContext} context
 * @param {JsonObject} credentials
 */
async function signIn(context, credentials, returnTo = "#/") {
  await startSession(credentials);
  return enterConsole(context, returnTo);
}

/**
 * @param {ViewContext} context
 * @param {string} returnTo
 */
function openTokenDialog(context, returnTo) {
  const tokenField = field(
    "Token or domain key",
    input("token", "", { type: "password", required: true }),
  );
  openFormDialog("Sign in with a token", tokenField, "Sign in", async (values) => {
    const token = values.token.trim();
    const headers = { authorization: `Bearer ${token}` };
    const reply = await fetch(withQuery(PATHS.domains, { limit: 1 }), { headers });
    if (!reply.ok) throw new Error("This token is invalid, or it cannot read a domain.");
    setToken(token);
    await enterConsole(context, returnTo);
  });
}

/**
 * @param {ViewContext} context
 * @param {unknown} [error] Why a link or single sign-on has just failed.
 */
async function signInPage(context, error) {
  const returnTo = /^#\/(signin|reset|join)/.test(location.hash) ? "#/" : location.hash || "#/";
  const provider = await oidc.getProvider();
  return centredPage(
    "Sign in",
    error ? notice(errorMessage(error), "error") : null,
    form(credentialFields(), "Sign in", (values) => signIn(context, values, returnTo)),
    provider && button("Use single sign-on", () => oidc.redirectToProvider(provider, { returnTo })),
    h("p", "muted", "Lost your password? Ask the operator of this installation for a reset link."),
    button("Use a token", () => openTokenDialog(context, returnTo), "quiet small"),
  );
}

/**
 * @param {ViewContext} context
 * @param {string} link
 */
function resetPasswordPage(context, link) {
  /** @param {StringMap} values */
  const submit = ({ password }) => signIn(context, { link, password });
  return centredPage(
    "Choose a password",
    form(newPasswordField("New password"), "Set it and sign in", submit),
  );
}

/**
 * @param {oidc.Provider} provider
 * @param {string} invitation
 * @param {string} returnTo
 */
function openSingleSignOnJoinDialog(provider, invitation, returnTo) {
  const fields = [
    usernameField("Choose a username"),
    h("p", "muted", "If you already have an account here, you keep its username."),
  ];
  openFormDialog("Join with single sign-on", fields, "Continue", ({ username }) =>
    oidc.redirectToProvider(provider, { returnTo, invitation, username }),
  );
}

/** @param {() => Promise<void>} acceptInvitation */
function openSignInAndJoinDialog(acceptInvitation) {
  openFormDialog("Sign in and join", credentialFields(), "Join", async (values) => {
    await startSession(values);
    await acceptInvitation();
  });
}

/**
 * @param {(newUser: JsonObject) => Promise<void>} acceptInvitation
 * @param {string} submitClass
 */
function newAccountForm(acceptInvitation, submitClass) {
  const email = input("email", "", { type: "email", autocomplete: "email" });
  const fields = [
    usernameField("Choose a username"),
    newPasswordField("Choose a password"),
    field("Email", email, "Optional. Used only for alerts."),
  ];
  /** @param {StringMap} values */
  const submit = (values) => acceptInvitation({ ...values, email: values.email || null });
  return form(fields, "Create my account", submit, { submitClass });
}

/**
 * @param {ViewContext} context
 * @param {string} link
 */
async function invitationPage(context, link) {
  /** @type {[{domain: string, name: string | null, role: Role, scope?: Scope, brand?: Brand}, Caller | null, oidc.Provider | null]} */
  const [invitation, me, provider] = await Promise.all([
    sendJson("POST", PATHS.previewInvitation, { link }),
    getToken() ? getJson(PATHS.me) : null,
    oidc.getProvider(),
  ]);
  applyBrand({ ...(await loadBrand(null)), ...invitation.brand });
  const returnTo = domainHref(invitation.domain);
  /** @param {JsonObject} newUser */
  const accept = async (newUser = {}) => {
    /** @type {{token?: string}} */
    const joined = await sendJson("POST", PATHS.acceptInvitation, { link, ...newUser });
    if (joined.token) setToken(joined.token);
    await enterConsole(context, returnTo);
  };
  return centredPage(
    `Join ${invitation.name ?? invitation.domain}`,
    h("p", "muted", `You are invited with the role ${invitation.role}.`),
    invitation.scope && h("p", "muted", "Your access will be limited to certain things."),
    me?.username && button(`Join as ${me.username}`, accept, "primary"),
    newAccountForm(accept, me?.username ? "" : "primary"),
    provider &&
      button("Use single sign-on", () => openSingleSignOnJoinDialog(provider, link, returnTo)),
    button("I have an account", () => openSignInAndJoinDialog(accept), "quiet small"),
  );
}

/** @param {ViewContext} context */
async function finishSingleSignOn(context) {
  const { intent, credentials } = oidc.readCallback();
  const { connectUser, invitation, username, returnTo } = intent;
  if (connectUser) {
    await sendJson("POST", userPaths(connectUser).identities, credentials);
    toast("Single sign-on is connected.");
  } else {
    const session = await startSession({ ...credentials, invitation, username });
    // Signing in accepts the invitation only if it creates the user.
    if (invitation && !session.is_new)
      await sendJson("POST", PATHS.acceptInvitation, { link: invitation });
  }
  return enterConsole(context, returnTo);
}

/** @param {ViewContext} context */
export async function view(context) {
  const [linkKind, link] = context.segments;
  try {
    if (oidc.isCallback()) await finishSingleSignOn(context);
    else if (linkKind === "signin" && link) await signIn(context, { link });
    else if (linkKind === "reset" && link) return resetPasswordPage(context, link);
    else if (linkKind === "join" && link) return await invitationPage(context, link);
    else return signInPage(context);
  } catch (error) {
    return signInPage(context, error);
  }
}
