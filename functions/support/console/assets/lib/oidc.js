// The browser's half of the code flow with PKCE. The server redeems the code, so this page calls no other host.

import { getJson } from "./api.js";

const PENDING = "thingstead.oidc";

/** @typedef {{authorization_endpoint: string, client_id: string}} Provider */
/**
 * What to do once the person is back.
 * @typedef {{address: string, invitation?: string, username?: string, connect?: string}} Errand
 */

/** @param {Uint8Array} bytes */
const base64url = (bytes) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const random = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/**
 * A provider that is down leaves passwords working.
 * @returns {Promise<Provider | null>}
 */
export async function getProvider() {
  /** @type {{oidc: Provider | null}} */
  const options = await getJson("/v1/sessions/options").catch(() => ({ oidc: null }));
  return options.oidc;
}

/** @param {Provider} provider @param {Errand} errand */
export async function redirectToProvider({ authorization_endpoint, client_id }, errand) {
  if (!isSecureContext) throw new Error("Single sign-on needs this page to be on HTTPS.");
  const [state, nonce, code_verifier, redirect_uri] = [
    random(),
    random(),
    random(),
    `${location.origin}/`,
  ];
  sessionStorage.setItem(
    PENDING,
    JSON.stringify({ state, errand, proof: { nonce, code_verifier, redirect_uri } }),
  );
  const code_challenge = base64url(
    new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(code_verifier))),
  );
  const url = new URL(authorization_endpoint);
  const params = {
    response_type: "code",
    scope: "openid",
    client_id,
    redirect_uri,
    state,
    nonce,
    code_challenge,
    code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(params)) url.searchParams.set(name, value);
  location.assign(url);
}

/**
 * Takes the provider's answer out of the address.
 * @returns {{errand: Errand, evidence: JsonObject}}
 */
export function readCallback() {
  const [answer, pending] = [
    new URLSearchParams(location.search),
    JSON.parse(sessionStorage.getItem(PENDING) ?? "null"),
  ];
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", `/${pending?.errand.address ?? ""}`);
  if (!pending || pending.state !== answer.get("state"))
    throw new Error("This sign-in was not started here. Start again.");
  if (!answer.has("code"))
    throw new Error(
      `The provider refused: ${answer.get("error_description") ?? answer.get("error")}`,
    );
  return { errand: pending.errand, evidence: { ...pending.proof, code: answer.get("code") } };
}
