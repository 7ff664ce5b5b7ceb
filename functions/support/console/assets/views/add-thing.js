// The dialogs that add a thing, show its key with example code, and wait for its first reading.

import { getJson, sendJson, withQuery } from "../lib/api.js";
import { openDialog, openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { formatValue } from "../lib/format.js";
import { field, input, NAME_CHARACTERS, NAME_PROPS, parsePairs, textarea } from "../lib/forms.js";
import { thingHref } from "../lib/links.js";
import { button, copyable, notice, poll } from "../lib/ui.js";

const POLL_SECONDS = 2;
const MAX_VALUES_SHOWN = 4;

/**
 * Example code for each client. Names and keys contain no character that would need escaping in it.
 * @param {string} metricsPath
 * @param {string} key
 */
function codeExamples(metricsPath, key) {
  const url = `${location.origin}${metricsPath}`;
  const usesTls = location.protocol === "https:";
  const curl = [
    `curl ${url} \\`,
    `  -H "Authorization: Bearer ${key}" \\`,
    `  -d '{"temperature": 21.5}'`,
  ];
  const telegraf = [
    "[[outputs.influxdb_v2]]",
    `  urls = ["${location.origin}"]`,
    `  token = "${key}"`,
    '  organization = "any"',
    '  bucket = "any"',
  ];
  const esp32 = [
    `#include <HTTPClient.h>\n${usesTls ? "#include <WiFiClientSecure.h>\n" : ""}`,
    "// In loop(), once WiFi is connected:",
    usesTls
      ? "WiFiClientSecure connection;\nconnection.setCACert(ROOT_CA);  // On AWS: Amazon Root CA 1"
      : "WiFiClient connection;",
    "HTTPClient http;",
    `http.begin(connection, "${url}");`,
    `http.addHeader("Authorization", "Bearer ${key}");`,
    'http.POST("{\\"temperature\\": " + String(temperatureRead(), 1) + "}");',
    "http.end();",
  ];
  return { curl: curl.join("\n"), Telegraf: telegraf.join("\n"), ESP32: esp32.join("\n") };
}

/**
 * A button for each client, above the code of the chosen client.
 * @param {StringMap} examples
 */
function examplePicker(examples) {
  const code = h("div");
  const buttons = h("div", { class: "segmented-control", role: "group", "aria-label": "Client" });
  for (const [client, text] of Object.entries(examples)) {
    const onclick = () => {
      for (const choice of buttons.children)
        choice.ariaPressed = String(choice.textContent === client);
      setChildren(code, copyable(text, `${client} lines`));
    };
    buttons.append(h("button", { type: "button", onclick }, client));
  }
  buttons.querySelector("button")?.click();
  return [buttons, code];
}

/**
 * A status line that polls for the thing's first reading. Its arrival aborts `polling`.
 * @param {ThingPaths} paths
 * @param {AbortController} polling
 */
function firstReadingStatus(paths, polling) {
  const waiting = notice([h("span", "pulse"), "Waiting for its first reading…"]);
  const status = h("div", { role: "status" }, waiting);
  poll(polling.signal, POLL_SECONDS, async () => {
    /** @type {LatestValues} */
    const latest = await getJson(paths.latest);
    if (!latest.last_seen) return;
    const fields = Object.entries(latest.fields).slice(0, MAX_VALUES_SHOWN);
    const values = fields.map(([name, { value }]) => `${name} ${formatValue(value)}`);
    setChildren(status, notice(`Its first reading is here: ${values.join(", ")}`, "success"));
    polling.abort();
  });
  return status;
}

/**
 * @param {DomainContext} context
 * @param {string} thing
 * @param {string} key
 */
function openConnectDialog(context, thing, key) {
  const paths = context.paths.thing(thing);
  const polling = new AbortController();
  const href = thingHref(context.domain.domain, thing);
  const openLink = h("a", { class: "button primary", href }, "Open the thing");
  /** @param {() => void} close */
  const renderBody = (close) => [
    h(
      "p",
      "",
      "This key gives access to this thing only. Copy it now. It will not be shown again.",
    ),
    copyable(key, "Key"),
    examplePicker(codeExamples(paths.metrics, key)),
    firstReadingStatus(paths, polling),
    h("div", "actions", button("Close", close), openLink),
  ];
  const dialog = openDialog(`Connect ${thing}`, renderBody, "wide");
  dialog.addEventListener("close", () => polling.abort());
}

/** @param {DomainContext} context */
export function openAddThingDialog(context) {
  const fields = [
    field("ID", input("thing", "", { ...NAME_PROPS, placeholder: "freezer-1" }), NAME_CHARACTERS),
    field("Display name", input("name", "", { placeholder: "Walk-in freezer" })),
    field(
      "Labels",
      textarea("labels", "", 2),
      "One “key: value” per line. Rules and filters select things by label.",
    ),
  ];
  openFormDialog("Add a thing", fields, "Add", async ({ thing, name, labels }) => {
    const body = { thing, name: name || null, labels: parsePairs(labels) };
    /** @type {{token: string}} */
    const created = await sendJson("POST", withQuery(context.paths.things, { keys: true }), body);
    openConnectDialog(context, thing, created.token);
    await context.refresh();
  });
}
