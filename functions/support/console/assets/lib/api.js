// The public API, with the session's token.

const TOKEN = "thingstead.token";
let skew = 0;

export class ApiError extends Error {
  /** @param {number} status @param {string} detail @param {string} code @param {number} retryAfter In seconds. */
  constructor(status, detail, code = "", retryAfter = 0) {
    super(detail);
    this.status = status;
    this.code = code;
    this.retryAfter = retryAfter;
  }
}

export const getToken = () => localStorage.getItem(TOKEN);

/** @param {string | null} value */
export function setToken(value) {
  if (value) localStorage.setItem(TOKEN, value);
  else localStorage.removeItem(TOKEN);
}

/** By the server's clock, where this device's is off. */
export const serverNow = () => Date.now() + skew;

/**
 * @param {string} path
 * @param {QueryParams} params Those that are empty are left out.
 */
export function withQuery(path, params) {
  const pairs = Object.entries(params).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value || value === 0 ? [[name, String(value)]] : [])),
  );
  return pairs.length
    ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(pairs)}`
    : path;
}

/**
 * Integers that no double holds stay exact, where the browser can do that.
 * @param {string} text
 */
export function parseJson(text) {
  if (!/(^|[:,[\s])-?\d{16}/.test(text)) return JSON.parse(text);
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  const keep = (_, value, context) =>
    typeof value === "number" &&
    Math.abs(value) > Number.MAX_SAFE_INTEGER &&
    context?.source &&
    JSON.rawJSON
      ? JSON.rawJSON(context.source)
      : value;
  return JSON.parse(text, keep);
}

/** @param {string} path @param {RequestInit & {headers?: StringMap}} init */
export async function send(path, init = {}) {
  const held = getToken();
  const headers = { ...(held && { authorization: `Bearer ${held}` }), ...init.headers };
  const reply = await fetch(path, { ...init, headers, cache: "no-store" }).catch((error) => {
    throw init.signal?.aborted
      ? error
      : new ApiError(0, "The server cannot be reached. Check your connection.");
  });
  const ahead = Date.parse(reply.headers.get("date") ?? "") - Date.now();
  skew = Math.abs(ahead) > 5000 ? ahead : 0;
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  if (
    reply.status === 401 &&
    held &&
    held === getToken() &&
    !/^\/v1\/sessions|\/identities$/.test(path)
  ) {
    setToken(null);
    dispatchEvent(new Event("signedout"));
  }
  const detail = problem.detail ?? `The server answered ${reply.status}.`;
  const retryAfter = Number(reply.headers.get("retry-after")) || 0;
  throw new ApiError(
    reply.status,
    detail[0].toUpperCase() + detail.slice(1),
    problem.code,
    retryAfter,
  );
}

/** @template T @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<T>} */
export async function sendJson(method, path, body) {
  const reply = await send(path, {
    method,
    // On AWS an unescaped U+FFFD is refused, since it looks like a byte that API Gateway lost.
    body: JSON.stringify(body)?.replaceAll("\ufffd", "\\ufffd"),
    headers: { "content-type": "application/json" },
  });
  return parseJson((await reply.text()) || "null");
}

/** @template T @param {string} path @param {QueryParams} params @param {AbortSignal} [signal] @returns {Promise<T>} */
export async function getJson(path, params = {}, signal = undefined) {
  return parseJson(await (await send(withQuery(path, params), { signal })).text());
}

/**
 * Every page of a list.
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
 * None on an installation without the alerts function.
 * @param {DomainContext} context
 * @param {string} [thing]
 */
export async function listFiringAlerts(context, thing) {
  /** @type {Promise<Alert[]>} */
  const alerts = listAll(`${context.api}/alerts`, { state: "firing", thing });
  return alerts.catch((error) => (error.code === "no_route" ? [] : Promise.reject(error)));
}

/** @param {unknown} value @returns {value is JsonObject} */
const isObject = (value) =>
  typeof value === "object" && value !== null && JSON.stringify(value).startsWith("{");

/**
 * The JSON merge patch from one object to another, so that what was not edited is not sent.
 * @param {JsonObject} from
 * @param {JsonObject} to
 * @returns {JsonObject}
 */
export function mergePatch(from, to) {
  const names = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  /** @param {JsonObject} side @param {string} name */
  const own = (side, name) => (Object.hasOwn(side, name) ? side[name] : null);
  const sides = names.map((name) => ({ name, old: own(from, name), next: own(to, name) }));
  const changed = sides.filter(({ old, next }) => JSON.stringify(old) !== JSON.stringify(next));
  return Object.fromEntries(
    changed.map(({ name, old, next }) => [
      name,
      isObject(old) && isObject(next) ? mergePatch(old, next) : next,
    ]),
  );
}
