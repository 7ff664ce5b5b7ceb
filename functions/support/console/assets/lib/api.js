// The client of the public API. It adds the session's token to each request.

import { parseJson } from "./json.js";
import { takesCredentials } from "./paths.js";

const TOKEN_KEY = "thingstead.token";
/** A smaller difference from the server's `Date` header may be only latency and rounding. */
const MIN_CLOCK_SKEW_MS = 5000;

let clockSkewMs = 0;

/** A failed request. The status is 0 if no reply arrived. */
export class ApiError extends Error {
  /**
   * What is wrong with each refused property of the request.
   * @type {{field?: string, detail: string}[]}
   */
  inputErrors = [];

  /**
   * @param {number} status
   * @param {string} detail
   * @param {string} code
   * @param {number} retryAfterSeconds
   */
  constructor(status, detail, code = "", retryAfterSeconds = 0) {
    super(detail);
    this.status = status;
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

export const getToken = () => localStorage.getItem(TOKEN_KEY);

/** @param {string | null} token */
export function setToken(token) {
  if (token) localStorage.setItem(TOKEN_KEY, token);
  else localStorage.removeItem(TOKEN_KEY);
}

/** Forgets the token, and makes the router show the sign-in page. */
export function endSession() {
  setToken(null);
  dispatchEvent(new Event("signedout"));
}

/** The current time in milliseconds, corrected if this device's clock differs from the server's. */
export const serverNow = () => Date.now() + clockSkewMs;

/**
 * Appends query parameters to a path. Empty, null and false values are left out.
 * @param {string} path
 * @param {QueryParams} params
 */
export function withQuery(path, params) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(params)) {
    for (const value of [values].flat()) {
      if (value || value === 0) query.append(name, String(value));
    }
  }
  if (!query.toString()) return path;
  return `${path}${path.includes("?") ? "&" : "?"}${query}`;
}

/** @param {Response} reply */
function updateClockSkew(reply) {
  const skew = Date.parse(reply.headers.get("date") ?? "") - Date.now();
  clockSkewMs = Math.abs(skew) > MIN_CLOCK_SKEW_MS ? skew : 0;
}

/** @param {Response} reply */
async function errorFromReply(reply) {
  const problem = await reply.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${reply.status}.`;
  const sentence = detail[0].toUpperCase() + detail.slice(1);
  const retryAfterSeconds = Number(reply.headers.get("retry-after")) || 0;
  const error = new ApiError(reply.status, sentence, problem.code, retryAfterSeconds);
  error.inputErrors = problem.errors ?? [];
  return error;
}

/**
 * Sends a request, and throws an `ApiError` unless it succeeds. A rejected token ends the session.
 * A request with an `authorization` header of its own neither uses the session nor ends it.
 * @param {string} path
 * @param {RequestInit & {headers?: StringMap}} init
 */
export async function send(path, init = {}) {
  const token = init.headers?.authorization ? null : getToken();
  const headers = { ...(token && { authorization: `Bearer ${token}` }), ...init.headers };
  const reply = await fetch(path, { ...init, headers, cache: "no-store" }).catch((error) => {
    if (init.signal?.aborted) throw error;
    throw new ApiError(0, "The server cannot be reached. Check your connection.");
  });
  updateClockSkew(reply);
  if (reply.ok) return reply;
  const error = await errorFromReply(reply);
  const usedCurrentToken = token && token === getToken();
  if (reply.status === 401 && usedCurrentToken && !takesCredentials(path)) endSession();
  throw error;
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {StringMap} headers
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function sendJson(method, path, body, headers = {}, signal = undefined) {
  const reply = await send(path, {
    method,
    signal,
    // On AWS the API refuses an unescaped U+FFFD, because API Gateway replaces invalid bytes with
    // it.
    body: JSON.stringify(body)?.replaceAll("\ufffd", "\\ufffd"),
    headers: { "content-type": "application/json", ...headers },
  });
  return parseJson((await reply.text()) || "null");
}

/**
 * @template T
 * @param {string} path
 * @param {QueryParams} params
 * @param {AbortSignal} [signal]
 * @param {StringMap} headers
 * @returns {Promise<T>}
 */
export async function getJson(path, params = {}, signal = undefined, headers = {}) {
  const reply = await send(withQuery(path, params), { signal, headers });
  return parseJson(await reply.text());
}

/**
 * Fetches every page of a list.
 * @template T
 * @param {string} path
 * @param {QueryParams} params
 * @returns {Promise<T[]>}
 */
export async function listAll(path, params = {}) {
  /** @type {T[]} */
  const items = [];
  /** @type {string | null} */
  let cursor = null;
  do {
    /** @type {Page<T>} */
    const page = await getJson(path, { limit: 1000, ...params, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/**
 * The firing alerts of a domain or of one thing. Empty if the alerts function is not deployed.
 * @param {DomainContext} context
 * @param {string} [thing]
 * @returns {Promise<Alert[]>}
 */
export async function listFiringAlerts(context, thing) {
  try {
    return await listAll(context.paths.alerts, { state: "firing", thing });
  } catch (error) {
    if (error instanceof ApiError && error.code === "no_route") return [];
    throw error;
  }
}
