// Adding a thing: its key, lines to paste, and the wait for its first reading.

import { getJson, sendJson } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatValue } from "../lib/format.js";
import {
  field,
  input,
  NAME_HINT,
  NAME_PROPS,
  openDialog,
  openFormDialog,
  parsePairs,
  textarea,
} from "../lib/forms.js";
import { button, copyable, notice, poll } from "../lib/ui.js";

/**
 * Names and keys have no character that any of these would have to quote.
 * @param {string} path
 * @param {string} key
 */
function snippets(path, key) {
  const url = `${location.origin}${path}/metrics`;
  const tls = location.protocol === "https:";
  return {
    curl: `curl ${url} \\\n  -H "Authorization: Bearer ${key}" \\\n  -d '{"temperature": 21.5}'`,
    Telegraf: `[[outputs.influxdb_v2]]\n  urls = ["${location.origin}"]\n  token = "${key}"\n  organization = "any"\n  bucket = "any"`,
    ESP32: [
      `#include <HTTPClient.h>\n${tls ? "#include <WiFiClientSecure.h>\n" : ""}`,
      "// In loop(), once WiFi is connected:",
      tls
        ? "WiFiClientSecure connection;\nconnection.setCACert(ROOT_CA);  // On AWS: Amazon Root CA 1"
        : "WiFiClient connection;",
      "HTTPClient http;",
      `http.begin(connection, "${url}");`,
      `http.addHeader("Authorization", "Bearer ${key}");`,
      'http.POST("{\\"temperature\\": " + String(temperatureRead(), 1) + "}");',
      "http.end();",
    ].join("\n"),
  };
}

/** @param {DomainContext} context @param {string} thing @param {string} key */
function connect(context, thing, key) {
  const [path, waiting] = [`${context.api}/things/${thing}`, new AbortController()];
  const [code, choices] = [
    h("div"),
    h("div", { class: "segmented-control", role: "group", "aria-label": "Client" }),
  ];
  const progress = h(
    "div",
    { role: "status" },
    notice([h("span", "pulse"), "Waiting for its first reading…"]),
  );
  for (const [name, text] of Object.entries(snippets(path, key))) {
    const onclick = () => {
      for (const choice of choices.children)
        choice.ariaPressed = String(choice.textContent === name);
      setChildren(code, copyable(text, `${name} lines`));
    };
    choices.append(h("button", { type: "button", onclick }, name));
  }
  choices.querySelector("button")?.click();
  poll(waiting.signal, 2, async () => {
    /** @type {LatestValues} */
    const latest = await getJson(`${path}/metrics/latest`);
    if (!latest.last_seen) return;
    const fields = Object.entries(latest.fields)
      .slice(0, 4)
      .map(([name, { value }]) => `${name} ${formatValue(value)}`);
    setChildren(progress, notice(`Its first reading is here: ${fields.join(", ")}`, "success"));
    waiting.abort();
  });
  const opened = openDialog(
    `Connect ${thing}`,
    (close) => [
      h("p", "", "This key writes and reads this thing alone. It is shown only now."),
      copyable(key, "Key"),
      choices,
      code,
      progress,
      h(
        "div",
        "actions",
        button("Close", close),
        h(
          "a",
          { class: "button primary", href: `${context.href}/things/${thing}` },
          "Open the thing",
        ),
      ),
    ],
    "wide",
  );
  opened.addEventListener("close", () => waiting.abort());
}

/** @param {DomainContext} context */
export function addThing(context) {
  const fields = [
    field("ID", input("thing", "", { ...NAME_PROPS, placeholder: "freezer-1" }), NAME_HINT),
    field("Display name", input("name", "", { placeholder: "Walk-in freezer" })),
    field(
      "Labels",
      textarea("labels", "", 2),
      "One “key: value” a line. Rules and filters select by them.",
    ),
  ];
  openFormDialog("Add a thing", fields, "Add", async ({ thing, name, labels }) => {
    /** @type {{token: string}} */
    const created = await sendJson("POST", `${context.api}/things?keys=true`, {
      thing,
      name: name || null,
      labels: parsePairs(labels),
    });
    connect(context, thing, created.token);
    await context.refresh();
  });
}
