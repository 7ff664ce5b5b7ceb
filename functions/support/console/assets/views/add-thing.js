// Adding a thing: its key, lines to paste, and the wait for its first reading.

import { call, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { show } from "../lib/format.js";
import { ask, dialog, field, input, NAME, NAME_HINT, parsePairs, textarea } from "../lib/forms.js";
import { button, copyable, notice, repeat } from "../lib/ui.js";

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

/** @param {Site} site @param {string} thing @param {string} key */
function connect(site, thing, key) {
  const [path, waiting] = [`${site.api}/things/${thing}`, new AbortController()];
  const [code, choices] = [
    h("div"),
    h("div", { class: "segments", role: "group", "aria-label": "Client" }),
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
      fill(code, copyable(text, `${name} lines`));
    };
    choices.append(h("button", { type: "button", onclick }, name));
  }
  choices.querySelector("button")?.click();
  repeat(waiting.signal, 2, async () => {
    /** @type {Latest} */
    const latest = await get(`${path}/metrics/latest`);
    if (!latest.last_seen) return;
    const fields = Object.entries(latest.fields)
      .slice(0, 4)
      .map(([name, { value }]) => `${name} ${show(value)}`);
    fill(progress, notice(`Its first reading is here: ${fields.join(", ")}`, "good"));
    waiting.abort();
  });
  const opened = dialog(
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
        h("a", { class: "button primary", href: `${site.href}/things/${thing}` }, "Open the thing"),
      ),
    ],
    "wide",
  );
  opened.addEventListener("close", () => waiting.abort());
}

/** @param {Site} site */
export function addThing(site) {
  const fields = [
    field("ID", input("thing", "", { ...NAME, placeholder: "freezer-1" }), NAME_HINT),
    field("Display name", input("name", "", { placeholder: "Walk-in freezer" })),
    field(
      "Labels",
      textarea("labels", "", 2),
      "One “key: value” a line. Rules and filters select by them.",
    ),
  ];
  ask("Add a thing", fields, "Add", async ({ thing, name, labels }) => {
    /** @type {{token: string}} */
    const created = await call("POST", `${site.api}/things?keys=true`, {
      thing,
      name: name || null,
      labels: parsePairs(labels),
    });
    connect(site, thing, created.token);
    await site.refresh();
  });
}
