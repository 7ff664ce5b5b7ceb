// Everything before a session: passwords, links, invitations and single sign-on.

import { getJson, getToken, sendJson, setToken } from "../lib/api.js";
import { h, logo } from "../lib/dom.js";
import {
  field,
  form,
  input,
  NEW_PASSWORD_PROPS,
  openFormDialog,
  USERNAME_PROPS,
} from "../lib/forms.js";
import * as oidc from "../lib/oidc.js";
import { button, errorMessage, notice, toast } from "../lib/ui.js";

/** @param {string} title @param {Child[]} body */
const panel = (title, ...body) =>
  h("main", "signin-page", logo(), h("div", "card", h("h1", { tabindex: -1 }, title), body));

/** @param {JsonObject} body */
async function begin(body) {
  /** @type {{token: string, is_new: boolean}} */
  const session = await sendJson("POST", "/v1/sessions", body);
  setToken(session.token);
  return session;
}

/**
 * It takes the place of a link's secret in the history.
 * @param {ViewContext} context
 * @param {string} address
 */
function enter(context, address) {
  history.replaceState(null, "", address);
  return context.refresh(true);
}

const credentials = () => [
  field("Username", input("username", "", { ...USERNAME_PROPS, autocomplete: "username" })),
  field(
    "Password",
    input("password", "", { type: "password", required: true, autocomplete: "current-password" }),
  ),
];

/** @param {ViewContext} context @param {unknown} [trouble] */
async function signIn(context, trouble) {
  const address = /^#\/(signin|reset|join)/.test(location.hash) ? "#/" : location.hash || "#/";
  const provider = await oidc.getProvider();
  const withToken = () =>
    openFormDialog(
      "Sign in with a token",
      field("Token or domain key", input("token", "", { type: "password", required: true })),
      "Sign in",
      async (values) => {
        const reply = await fetch("/v1/domains?limit=1", {
          headers: { authorization: `Bearer ${values.token.trim()}` },
        });
        if (!reply.ok) throw new Error("This is no token that can read a domain.");
        setToken(values.token.trim());
        await enter(context, address);
      },
    );
  return panel(
    "Sign in",
    trouble ? notice(errorMessage(trouble), "error") : null,
    form(credentials(), "Sign in", (values) => begin(values).then(() => enter(context, address))),
    provider && button("Use single sign-on", () => oidc.redirectToProvider(provider, { address })),
    h("p", "muted", "Lost your password? Whoever runs this installation can send you a link."),
    button("Use a token", withToken, "quiet small"),
  );
}

/** @param {ViewContext} context @param {string} link */
function reset(context, link) {
  const password = field(
    "New password",
    input("password", "", NEW_PASSWORD_PROPS),
    "At least 8 characters.",
  );
  return panel(
    "Choose a password",
    form(password, "Set it and sign in", (values) =>
      begin({ link, ...values }).then(() => enter(context, "#/")),
    ),
  );
}

/** @param {ViewContext} context @param {string} link */
async function join(context, link) {
  /** @type {[{domain: string, name: string | null, role: Role}, Caller | null, oidc.Provider | null]} */
  const [offer, me, provider] = await Promise.all([
    sendJson("POST", "/v1/invitations/preview", { link }),
    getToken() ? getJson("/v1/me") : null,
    oidc.getProvider(),
  ]);
  /** @param {JsonObject} newcomer */
  const accept = async (newcomer = {}) => {
    /** @type {{token?: string}} */
    const joined = await sendJson("POST", "/v1/invitations/accept", { link, ...newcomer });
    if (joined.token) setToken(joined.token);
    await enter(context, `#/d/${offer.domain}/things`);
  };
  const username = () =>
    field(
      "Choose a username",
      input("username", "", { ...USERNAME_PROPS, autocomplete: "username" }),
    );
  const fields = [
    username(),
    field("Choose a password", input("password", "", NEW_PASSWORD_PROPS), "At least 8 characters."),
    field(
      "Email",
      input("email", "", { type: "email", autocomplete: "email" }),
      "Optional. Only for alerts.",
    ),
  ];
  /** @param {oidc.Provider} provider */
  const bySignOn = (provider) =>
    openFormDialog(
      "Join with single sign-on",
      [username(), h("p", "muted", "If you have a user here already, you keep it.")],
      "Continue",
      (values) =>
        oidc.redirectToProvider(provider, {
          address: `#/d/${offer.domain}/things`,
          invitation: link,
          username: values.username,
        }),
    );
  return panel(
    `Join ${offer.name ?? offer.domain}`,
    h("p", "muted", `You are invited with the role ${offer.role}.`),
    me?.username && button(`Join as ${me.username}`, accept, "primary"),
    form(
      fields,
      "Create my account",
      (values) => accept({ ...values, email: values.email || null }),
      null,
      me?.username ? "" : "primary",
    ),
    provider && button("Use single sign-on", () => bySignOn(provider)),
    button(
      "I have an account",
      () =>
        openFormDialog("Sign in and join", credentials(), "Join", (values) =>
          begin(values).then(() => accept()),
        ),
      "quiet small",
    ),
  );
}

/** @param {ViewContext} context */
async function backFromProvider(context) {
  const { errand, evidence } = oidc.readCallback();
  if (errand.connect) {
    await sendJson("POST", `/v1/users/${errand.connect}/identities`, evidence);
    toast("Single sign-on is connected.");
  } else {
    const session = await begin({
      ...evidence,
      invitation: errand.invitation,
      username: errand.username,
    });
    if (errand.invitation && !session.is_new)
      await sendJson("POST", "/v1/invitations/accept", { link: errand.invitation });
  }
  return enter(context, errand.address);
}

/** @param {ViewContext} context */
export async function view(context) {
  const [kind, link] = context.rest;
  try {
    if (location.search.includes("state=")) return await backFromProvider(context);
    if (kind === "signin" && link) return await begin({ link }).then(() => enter(context, "#/"));
    if (kind === "reset" && link) return reset(context, link);
    if (kind === "join" && link) return await join(context, link);
  } catch (error) {
    return signIn(context, error);
  }
  return signIn(context);
}
