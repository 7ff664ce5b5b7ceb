// Everything before a session: passwords, links, invitations and single sign-on.

import { call, get, setToken, token } from "../lib/api.js";
import { h, logo } from "../lib/dom.js";
import { ask, field, form, input, NEW_PASSWORD, USERNAME } from "../lib/forms.js";
import * as oidc from "../lib/oidc.js";
import { button, message, notice, toast } from "../lib/ui.js";

/** @param {string} title @param {Child[]} body */
const panel = (title, ...body) =>
  h("main", "entry", logo(), h("div", "card", h("h1", { tabindex: -1 }, title), body));

/** @param {Json} body */
async function begin(body) {
  /** @type {{token: string, is_new: boolean}} */
  const session = await call("POST", "/v1/sessions", body);
  setToken(session.token);
  return session;
}

/**
 * It takes the place of a link's secret in the history.
 * @param {Place} place
 * @param {string} address
 */
function enter(place, address) {
  history.replaceState(null, "", address);
  return place.refresh(true);
}

const credentials = () => [
  field("Username", input("username", "", { ...USERNAME, autocomplete: "username" })),
  field(
    "Password",
    input("password", "", { type: "password", required: true, autocomplete: "current-password" }),
  ),
];

/** @param {Place} place @param {unknown} [trouble] */
async function signIn(place, trouble) {
  const address = /^#\/(signin|reset|join)/.test(location.hash) ? "#/" : location.hash || "#/";
  const provider = await oidc.provider();
  const withToken = () =>
    ask(
      "Sign in with a token",
      field("Token or domain key", input("token", "", { type: "password", required: true })),
      "Sign in",
      async (values) => {
        const reply = await fetch("/v1/domains?limit=1", {
          headers: { authorization: `Bearer ${values.token.trim()}` },
        });
        if (!reply.ok) throw new Error("This is no token that can read a domain.");
        setToken(values.token.trim());
        await enter(place, address);
      },
    );
  return panel(
    "Sign in",
    trouble ? notice(message(trouble), "bad") : null,
    form(credentials(), "Sign in", (values) => begin(values).then(() => enter(place, address))),
    provider && button("Use single sign-on", () => oidc.leave(provider, { address })),
    h("p", "muted", "Lost your password? Whoever runs this installation can send you a link."),
    button("Use a token", withToken, "quiet small"),
  );
}

/** @param {Place} place @param {string} link */
function reset(place, link) {
  const password = field(
    "New password",
    input("password", "", NEW_PASSWORD),
    "At least 8 characters.",
  );
  return panel(
    "Choose a password",
    form(password, "Set it and sign in", (values) =>
      begin({ link, ...values }).then(() => enter(place, "#/")),
    ),
  );
}

/** @param {Place} place @param {string} link */
async function join(place, link) {
  /** @type {[{domain: string, name: string | null, role: Role}, Me | null, oidc.Provider | null]} */
  const [offer, me, provider] = await Promise.all([
    call("POST", "/v1/invitations/preview", { link }),
    token() ? get("/v1/me") : null,
    oidc.provider(),
  ]);
  /** @param {Json} newcomer */
  const accept = async (newcomer = {}) => {
    /** @type {{token?: string}} */
    const joined = await call("POST", "/v1/invitations/accept", { link, ...newcomer });
    if (joined.token) setToken(joined.token);
    await enter(place, `#/d/${offer.domain}/things`);
  };
  const username = () =>
    field("Choose a username", input("username", "", { ...USERNAME, autocomplete: "username" }));
  const fields = [
    username(),
    field("Choose a password", input("password", "", NEW_PASSWORD), "At least 8 characters."),
    field(
      "Email",
      input("email", "", { type: "email", autocomplete: "email" }),
      "Optional. Only for alerts.",
    ),
  ];
  /** @param {oidc.Provider} provider */
  const bySignOn = (provider) =>
    ask(
      "Join with single sign-on",
      [username(), h("p", "muted", "If you have a user here already, you keep it.")],
      "Continue",
      (values) =>
        oidc.leave(provider, {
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
        ask("Sign in and join", credentials(), "Join", (values) =>
          begin(values).then(() => accept()),
        ),
      "quiet small",
    ),
  );
}

/** @param {Place} place */
async function backFromProvider(place) {
  const { errand, evidence } = oidc.arrive();
  if (errand.connect) {
    await call("POST", `/v1/users/${errand.connect}/identities`, evidence);
    toast("Single sign-on is connected.");
  } else {
    const session = await begin({
      ...evidence,
      invitation: errand.invitation,
      username: errand.username,
    });
    if (errand.invitation && !session.is_new)
      await call("POST", "/v1/invitations/accept", { link: errand.invitation });
  }
  return enter(place, errand.address);
}

/** @param {Place} place */
export async function view(place) {
  const [kind, link] = place.rest;
  try {
    if (location.search.includes("state=")) return await backFromProvider(place);
    if (kind === "signin" && link) return await begin({ link }).then(() => enter(place, "#/"));
    if (kind === "reset" && link) return reset(place, link);
    if (kind === "join" && link) return await join(place, link);
  } catch (error) {
    return signIn(place, error);
  }
  return signIn(place);
}
