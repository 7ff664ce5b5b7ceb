// What surrounds every view: the domain switcher and the menu.

import { sendJson, setToken } from "../lib/api.js";
import { h, icon, logo } from "../lib/dom.js";

export const LAST_DOMAIN_KEY = "thingstead.domain";
const THEME = "thingstead.theme";

/** @type {{name: import("../lib/dom.js").Icon, text: string, role: Role}[]} */
export const DOMAIN_PAGES = [
  { name: "things", text: "Things", role: "viewer" },
  { name: "alerts", text: "Alerts", role: "viewer" },
  { name: "rules", text: "Rules", role: "viewer" },
  { name: "channels", text: "Channels", role: "admin" },
  { name: "members", text: "Members", role: "viewer" },
  { name: "keys", text: "Keys", role: "admin" },
  { name: "audit", text: "Audit log", role: "admin" },
  { name: "settings", text: "Settings", role: "admin" },
];

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

/** To the other one. Back at the device's own, it follows the device again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(THEME, localStorage.getItem(THEME) === other ? "" : other);
  applyTheme();
}

/**
 * A token that was pasted in is only forgotten, since scripts may use it.
 * @param {Caller} me
 */
async function signOut(me) {
  if (me.token.name === "session") await sendJson("DELETE", "/v1/me/token").catch(() => {});
  setToken(null);
  history.replaceState(null, "", "#/");
  dispatchEvent(new Event("signedout"));
}

/** @param {Domain[]} domains @param {DomainContext} site */
function switcher(domains, site) {
  const options = domains.map(({ domain, name }) =>
    h("option", { value: domain, selected: domain === site.domain.domain }, name ?? domain),
  );
  const onchange = () => location.assign(`#/d/${control.value}/things`);
  /** @type {HTMLSelectElement} */
  const control = h(
    "select",
    { class: "domain-switcher", "aria-label": "Domain", onchange },
    options,
  );
  return control;
}

/** @param {ViewContext} place @param {DomainContext | undefined} site @param {string} current @param {HTMLElement} main */
export function shell({ me, domains }, site, current, main) {
  if (site) localStorage.setItem(LAST_DOMAIN_KEY, site.domain.domain);
  /** @param {string} name @param {import("../lib/dom.js").Icon} symbol @param {string} text */
  const link = (name, symbol, text, base = "#") =>
    h(
      "a",
      { class: "menu-item", href: `${base}/${name}`, "aria-current": name === current && "page" },
      icon(symbol),
      h("span", "", text),
    );
  /** @param {import("../lib/dom.js").Icon} symbol @param {string} text @param {() => unknown} onclick */
  const action = (symbol, text, onclick) =>
    h("button", { class: "menu-item", type: "button", onclick }, icon(symbol), text);
  const menu = h(
    "nav",
    { class: "menu", "aria-label": "Main" },
    site &&
      DOMAIN_PAGES.filter(({ role }) => site.can(role)).map(({ name, text }) =>
        link(name, name, text, site.href),
      ),
    me?.operator && [
      h("h2", "menu-heading", "Operator"),
      link("domains", "domains", "Domains"),
      link("users", "members", "Users"),
    ],
    h("div", "spacer"),
    link("api", "api", "API reference"),
    me?.username && link("account", "account", me.username),
    action("theme", "Light or dark", switchTheme),
    me ? action("out", "Sign out", () => signOut(me)) : link("signin", "account", "Sign in"),
  );
  const onclick = () => toggle.setAttribute("aria-expanded", String(side.classList.toggle("open")));
  /** @type {HTMLElement} */
  const toggle = h(
    "button",
    { class: "button menu-toggle", "aria-label": "Menu", "aria-expanded": "false", onclick },
    icon("menu"),
  );
  const side = h(
    "aside",
    "sidebar",
    h("div", "sidebar-head", logo(), site && switcher(domains, site), toggle),
    menu,
  );
  const skip = h(
    "button",
    { class: "button skip-link", onclick: () => main.querySelector("h1")?.focus() },
    "Skip to the content",
  );
  return h("div", "shell", skip, side, main);
}
