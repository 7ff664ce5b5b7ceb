// Sends a CSV file to the API, which stores a long file in several parts.

import { ApiError, send, withQuery } from "./api.js";
import { sleep } from "./durations.js";
import { parseJson } from "./json.js";

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const MAX_GZIPPED_BYTES = 4 * 1024 * 1024;
const MAX_ATTEMPTS = 4;
const MAX_RETRY_AFTER_SECONDS = 120;

/**
 * Compresses a file, and throws if it is too large for one request.
 * @param {File} file
 */
export async function gzipFile(file) {
  if (file.size <= MAX_FILE_BYTES) {
    const stream = new Response(file).body?.pipeThrough(new CompressionStream("gzip"));
    const gzipped = await new Response(stream).blob();
    if (gzipped.size <= MAX_GZIPPED_BYTES) return gzipped;
  }
  throw new Error(
    "This file is too large for the console, which accepts 16 MB, or 4 MB after compression. " +
      "The command “thingstead import” accepts any size.",
  );
}

/**
 * Posts the file, and retries with back-off if the server is busy or the caller is rate-limited.
 * @param {string} path
 * @param {Blob} gzipped
 * @returns {Promise<WriteResult>}
 */
async function postWithRetries(path, gzipped) {
  // API Gateway would decode a `text/csv` body as UTF-8, which would corrupt the gzip data.
  const headers = { "content-type": "application/csv", "content-encoding": "gzip" };
  for (let attempt = 1; ; attempt++) {
    try {
      const reply = await send(path, { method: "POST", body: gzipped, headers });
      return parseJson(await reply.text());
    } catch (error) {
      const isRetryable = error instanceof ApiError && [429, 503].includes(error.status);
      if (!isRetryable || attempt === MAX_ATTEMPTS) throw error;
      await sleep(
        Math.max(2 * attempt, Math.min(error.retryAfterSeconds, MAX_RETRY_AFTER_SECONDS)),
      );
    }
  }
}

/**
 * Yields the result of each part. Every request carries the whole file and the number of rows to
 * skip, so that the server detects the same format for every part.
 * @param {string} path
 * @param {Blob} gzipped
 */
export async function* uploadParts(path, gzipped) {
  /** @type {number | undefined} */
  let skip = 0;
  while (skip !== undefined) {
    /** @type {WriteResult} */
    const part = await postWithRetries(withQuery(path, { skip }), gzipped);
    yield part;
    skip = part.next_skip;
  }
}
