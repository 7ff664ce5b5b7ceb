// Uploads a CSV file, after a dry run has shown how the server reads it.

import { ApiError, getJson, parseJson, send, withQuery } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount, formatDateTime, formatValue } from "../lib/format.js";
import { field, form, input, openDialog, select } from "../lib/forms.js";
import { button, errorMessage, loading, notice, table, toast } from "../lib/ui.js";

const [MAX_BYTES, MAX_SENT] = [16 << 20, 4 << 20];
const MAX_ROWS_COMPARED = 20;
const MAX_WAIT_SECONDS = 120;

/** @param {File} file */
async function pack(file) {
  const body =
    file.size > MAX_BYTES
      ? file
      : await new Response(
          new Response(file).body?.pipeThrough(new CompressionStream("gzip")),
        ).blob();
  if (body.size > MAX_SENT)
    throw new Error(
      "This file is too large for the console, which takes 16 MB. The command “thingstead import” takes any size.",
    );
  return body;
}

/**
 * Sends the whole file for each part, so that every part is read alike.
 * @param {string} path
 * @param {Blob} body
 * @param {(part: WriteResult) => boolean} goesOn
 */
async function eachPart(path, body, goesOn) {
  /** @type {number | undefined} */
  let skip = 0;
  for (let tries = 1; skip !== undefined; tries++) {
    try {
      const reply = await send(withQuery(path, { skip }), {
        method: "POST",
        body,
        // API Gateway would read a `text/csv` body as UTF-8, and so damage the gzip.
        headers: { "content-type": "application/csv", "content-encoding": "gzip" },
      });
      /** @type {WriteResult} */
      const part = parseJson(await reply.text());
      [skip, tries] = [goesOn(part) ? part.next_skip : undefined, 0];
    } catch (error) {
      if (!(error instanceof ApiError && [429, 503].includes(error.status) && tries < 4))
        throw error;
      const seconds = Math.max(2 * tries, Math.min(error.retryAfter, MAX_WAIT_SECONDS));
      await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    }
  }
}

/**
 * Throws if a previewed row would overwrite a stored value, as when a file goes to the wrong thing or is in another zone.
 * @param {DomainContext} context
 * @param {string | undefined} thing
 * @param {WriteResult[]} parts
 */
async function compareWithStored(context, thing, parts) {
  const rows = parts.flatMap((part) => part.preview?.first ?? []).slice(0, MAX_ROWS_COMPARED);
  for (const row of rows) {
    const name = thing ?? row.thing;
    if (!name || !row.timestamp) continue;
    const to = new Date(Date.parse(row.timestamp) + 1).toISOString();
    /** @type {Promise<Page<JsonObject>>} */
    const reply = getJson(`${context.api}/metrics`, { things: name, from: row.timestamp, to });
    // The preview already lists a row whose thing has no valid name.
    const page = await reply.catch((error) =>
      [400, 422].includes(error.status) ? null : Promise.reject(error),
    );
    const stored = page?.items.find((item) => item.timestamp === row.timestamp) ?? {};
    for (const [key, value] of Object.entries(row.fields)) {
      if (Object.hasOwn(stored, key) && JSON.stringify(stored[key]) !== JSON.stringify(value))
        throw new Error(
          `The file has ${formatValue(value)} for “${key}” at ${formatDateTime(row.timestamp, context.domain.timezone)}, but ${formatValue(stored[key])} is stored. Check the thing and the zone, or choose “Keep the last value” to overwrite.`,
        );
    }
  }
}

/** @param {WriteResult[]} parts @param {string} zone */
function summary(parts, zone) {
  const previews = parts.flatMap((part) => part.preview ?? []);
  const [{ first, format, time }, readings] = [
    previews[0],
    previews.reduce((sum, preview) => sum + preview.readings, 0),
  ];
  const times = previews.flatMap(({ earliest, latest }) =>
    earliest && latest ? [Date.parse(earliest), Date.parse(latest)] : [],
  );
  const rejected = parts.reduce((sum, part) => sum + (part.rejected ?? 0), 0);
  const errors = parts.flatMap((part) => part.errors ?? []).slice(0, 5);
  /** @type {import("../lib/ui.js").Column<typeof first[0]>[]} */
  const columns = [
    [`Time (${zone})`, (row) => row.timestamp && formatDateTime(row.timestamp, zone)],
  ];
  if (first.some((row) => row.thing)) columns.push(["Thing", (row) => row.thing]);
  for (const name of new Set(first.flatMap((row) => Object.keys(row.fields)))) {
    columns.push([
      name,
      ({ fields }) =>
        Object.hasOwn(fields, name) &&
        (typeof fields[name] === "string" ? `“${fields[name]}”` : formatValue(fields[name])),
    ]);
  }
  const span = times.length
    ? `, from ${formatDateTime(Math.min(...times), zone)} to ${formatDateTime(Math.max(...times), zone)}`
    : "";
  const facts = { "Read as": format, Time: time, Readings: readings.toLocaleString() + span };
  const view = [
    h(
      "dl",
      "",
      Object.entries(facts).map(([name, text]) => [h("dt", "", name), h("dd", "", text)]),
    ),
    first.length > 0 && h("div", "card keep-columns", table(columns, first)),
    [...new Set(parts.flatMap((part) => part.warnings ?? []))]
      .slice(0, 8)
      .map((text) => notice(text, "warning")),
    rejected > 0 &&
      notice(
        [
          h("b", "", `${formatCount(rejected, "row")} will be left out.`),
          errors.map(({ line, field, detail }) =>
            h("div", "block", `Line ${line}: ${field ? `${field}: ` : ""}${detail}`),
          ),
        ],
        "error",
      ),
  ];
  return { view, readings };
}

/**
 * @param {DomainContext} context
 * @param {string} [thing] Without one, a column of the file names the things.
 */
export function upload(context, thing) {
  const [result, file] = [
    h("div", { class: "stack", "aria-live": "polite" }),
    input("file", null, { type: "file", accept: ".csv,.tsv,.txt,.dat", required: true }),
  ];
  const zone = input("tz", "", { placeholder: context.domain.timezone });
  const settings = [
    select("date_order", [
      ["", "Automatic"],
      ["dmy", "Day first"],
      ["mdy", "Month first"],
      ["ymd", "Year first"],
    ]),
    select("decimal", [
      ["", "Automatic"],
      ["point", "Point: 1.5"],
      ["comma", "Comma: 1,5"],
    ]),
    input("time_field", "", { placeholder: "Automatic" }),
  ];
  const duplicates = select("duplicates", [
    ["refuse", "Stop if values differ"],
    ["last", "Keep the last value"],
  ]);
  const thingColumn = input("thing_field", "", { placeholder: "Automatic" });
  const missing = input("missing", "", { placeholder: "Such as -9999" });
  const keep = input("keep", "");
  /** @type {{path: string, body: Blob, readings: number} | null} */
  let ready = null;
  let turn = 0;

  async function preview() {
    const [chosen, own] = [file.files?.[0], ++turn];
    ready = null;
    setChildren(result, chosen && loading());
    if (!chosen) return;
    const params = Object.fromEntries([
      ...[...settings, zone, duplicates, thingColumn].map(({ name, value }) => [name, value]),
      ...[missing, keep].map(({ name, value }) => [name, value.split(/\s+/)]),
    ]);
    const path = withQuery(`${context.api}${thing ? `/things/${thing}` : ""}/metrics`, {
      ...params,
      partial: true,
    });
    try {
      /** @type {[Blob, WriteResult[]]} */
      const [body, parts] = [await pack(chosen), []];
      await eachPart(
        withQuery(path, { dry_run: true }),
        body,
        (part) => parts.push(part) > 0 && own === turn,
      );
      if (duplicates.value === "refuse") await compareWithStored(context, thing, parts);
      if (own !== turn) return;
      const { view, readings } = summary(parts, context.domain.timezone);
      setChildren(result, view);
      ready = { path, body, readings };
    } catch (error) {
      if (own === turn) setChildren(result, notice(errorMessage(error), "error"));
    }
  }

  /** @param {() => void} close */
  async function store(close) {
    if (!ready?.readings)
      throw new Error("There is nothing to store until the preview shows readings.");
    const [bar, { path, body }] = [
      h("progress", { max: ready.readings, value: 0, "aria-label": "Stored" }),
      ready,
    ];
    let stored = 0;
    result.append(bar);
    await eachPart(path, body, (part) => {
      stored += part.stored;
      bar.value = stored;
      return opened.open;
    }).catch((error) => {
      bar.remove();
      throw new Error(
        `${errorMessage(error)} (${formatCount(stored, "reading")} stored so far. Sending it again adds no duplicates.)`,
      );
    });
    toast(`Stored ${formatCount(stored, "reading")}.`);
    close();
    await context.refresh();
  }

  const choices = h(
    "div",
    { class: "stack", onchange: preview },
    field(
      "File",
      file,
      thing
        ? "Nothing is stored until you have seen how it was read."
        : "It needs a column “thing” or “device_id”. For one thing's file, go to that thing.",
    ),
    h(
      "div",
      "columns narrow",
      field("Zone of local times", zone),
      field("Dates", settings[0]),
      field("Decimal mark", settings[1]),
      field("Time column", settings[2]),
      !thing && field("Thing column", thingColumn),
      field("Duplicates of a time", duplicates),
      field("Missing values", missing),
      field("Suspect values to keep", keep),
    ),
  );
  const opened = openDialog(
    thing ? `Upload CSV to ${thing}` : "Upload CSV",
    (close) =>
      form([choices, result], "Store the readings", () => store(close), button("Cancel", close)),
    "wide",
  );
}
