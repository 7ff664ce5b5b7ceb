// Fetches CSV from the API, and saves files on the user's device.

import { send } from "./api.js";
import { h } from "./dom.js";
import { MINUTE_MS } from "./durations.js";

/**
 * Fetches each page of a CSV export, following the `Link` header.
 * @param {string} firstPath
 */
export async function* fetchCsvPages(firstPath) {
  /** @type {string | undefined} */
  let path = firstPath;
  while (path) {
    /** @type {Response} */
    const reply = await send(path);
    /** @type {string[]} */
    const warnings = JSON.parse(reply.headers.get("x-warnings") ?? "[]");
    yield { csv: await reply.text(), warnings };
    path = reply.headers.get("link")?.match(/<(.*)>/)?.[1];
  }
}

/**
 * @param {Blob} content
 * @param {string} name
 */
export function saveFile(content, name) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), MINUTE_MS);
}
