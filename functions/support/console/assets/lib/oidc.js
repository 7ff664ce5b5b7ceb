// The browser's part of the OIDC authorization code flow with PKCE. The server redeems the code, so
// the console makes no API call to another host.

import { getJson } from "./api.js";
import { PATHS } from "./paths.js";

const PENDING_SIGN_IN_KEY = "thingstead.oidc";

/** @typedef {{authorization_endpoint: string, client_id: string}} Provider */

/**
 * What to do when the provider redirects back.
 * @typedef {object} Intent
 * @property {string} returnTo The console page to open.
 * @property {string} [invitation] An invitation to accept.
 * @property {string} [username] The username to create, if the invited person has no user yet.
 * @property {string} [connectUser] A user to connect the identity to, instead of signing in.
 */

/** @param {Uint8Array} bytes */
function base64url(bytes) {
  const base64 = btoa(String.fromCharCode(...bytes));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

const randomString = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/** @param {string} verifier */
async function codeChallenge(verifier) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  return base64url(new Uint8Array(digest));
}

/**
 * The configured provider, or null. A failure gives null too, so that passwords still work while
 * the provider is down.
 * @returns {Promise<Provider | null>}
 */
export async function getProvider() {
  /** @type {{oidc: Provider | null}} */
  const options = await getJson(PATHS.sessionOptions).catch(() => ({ oidc: null }));
  return options.oidc;
}

/**
 * @param {Provider} provider
 * @param {Intent} intent
 */
export async function redirectToProvider(provider, intent) {
  if (!isSecureContext) throw new Error("Single sign-on needs this page to be on HTTPS.");
  const state = randomString();
  const credentials = {
    nonce: randomString(),
    code_verifier: randomString(),
    redirect_uri: `${location.origin}/`,
  };
  sessionStorage.setItem(PENDING_SIGN_IN_KEY, JSON.stringify({ state, intent, credentials }));
  const params = {
    response_type: "code",
    scope: "openid",
    client_id: provider.client_id,
    redirect_uri: credentials.redirect_uri,
    state,
    nonce: credentials.nonce,
    code_challenge: await codeChallenge(credentials.code_verifier),
    code_challenge_method: "S256",
  };
  const url = new URL(provider.authorization_endpoint);
  for (const [name, value] of Object.entries(params)) url.searchParams.set(name, value);
  location.assign(url);
}

/** Whether the current URL is a redirect back from the provider. */
export const isCallback = () => location.search.includes("state=");

/**
 * Checks the provider's response, and removes it from the URL and the browser's history.
 * @returns {{intent: Intent, credentials: JsonObject}}
 */
export function readCallback() {
  const response = new URLSearchParams(location.search);
  const pending = JSON.parse(sessionStorage.getItem(PENDING_SIGN_IN_KEY) ?? "null");
  sessionStorage.removeItem(PENDING_SIGN_IN_KEY);
  history.replaceState(null, "", `/${pending?.intent?.returnTo ?? ""}`);
  if (!pending?.intent || pending.state !== response.get("state")) {
    throw new Error("This sign-in was not started here. Start again.");
  }
  if (!response.has("code")) {
    const reason = response.get("error_description") ?? response.get("error");
    throw new Error(`The provider refused the sign-in: ${reason}`);
  }
  return {
    intent: pending.intent,
    credentials: { ...pending.credentials, code: response.get("code") },
  };
}
