// Changes a resource on the basis of its current version, so that nobody else's change is lost.

import { send, sendJson } from "./api.js";
import { parseJson } from "./json.js";

/**
 * Reads a resource, and sends the body that `change` makes from it. The server refuses the request
 * if the resource has changed in between.
 * @template T
 * @param {"PATCH" | "PUT"} method
 * @param {string} path
 * @param {(current: T) => unknown} change
 * @returns {Promise<T>}
 */
export async function changeResource(method, path, change) {
  const reply = await send(path);
  const etag = reply.headers.get("etag");
  const body = change(parseJson(await reply.text()));
  return sendJson(method, path, body, etag ? { "if-match": etag } : {});
}

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 * @param {(current: Thing) => JsonObject} makePatch
 */
export const changeThing = (context, thing, makePatch) =>
  changeResource("PATCH", context.paths.thing(thing.thing).self, makePatch);
