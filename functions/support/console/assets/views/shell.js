// The frame around every view: the sidebar with the domain switcher and the menu.

import { endSession, sendJson } from "../lib/api.js";
import { brandHeading } from "../lib/brand.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { domainHref } from "../lib/links.js";
import { PATHS } from "../lib/paths.js";

/** @typedef {import("../lib/icons.js").IconName} IconName */

export const LAST_DOMAIN_KEY = "thingstead.domain";
const THEME_KEY = "thingstead.theme";

/**
 * The pages of a domain, each with the lowest role that may open it. `name` is its URL segment and
 * icon.
 * @type {{name: IconName, text: string, role: Role}[]}
 */
export const DOMAIN_PAGES = [
  { name: "dashboards", text: "Dashboards", role: "viewer" },
  { name: "things", text: "Things", role: "viewer" },
  { name: "analysis", text: "Analysis", role: "viewer" },
  { name: "alerts", text: "Alerts", role: "viewer" },
  { name: "rules", text: "Rules", role: "viewer" },
  { name: "profiles", text: "Profiles", role: "viewer" },
  { name: "channels", text: "Channels", role: "admin" },
  { name: "members", text: "Members", role: "viewer" },
  { name: "keys", text: "Keys", role: "admin" },
  { name: "audit", text: "Audit log", role: "admin" },
  { name: "usage", text: "Usage", role: "admin" },
  { name: "settings", text: "Settings", role: "admin" },
];

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
}

/** Switches between following the device's theme and using the opposite theme. */
function toggleTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(THEME_KEY, localStorage.getItem(THEME_KEY) === opposite ? "" : opposite);
  applyTheme();
}

/**
 * Revokes a session's token. A pasted API token is only forgotten, because scripts may still use
 * it.
 * @param {Caller} me
 */
async function signOut(me) {
  if (me.token.name === "session") await sendJson("DELETE", PATHS.currentToken).catch(() => {});
  history.replaceState(null, "", "#/");
  endSession();
}

/** @param {DomainContext} context */
function domainSwitcher(context) {
  const options = context.domains.map(({ domain, name }) =>
    h("option", { value: domain, selected: domain === context.domain.domain }, name ?? domain),
  );
  const onchange = () => {
    location.assign(domainHref(control.value));
    // The user may decide to stay, and the other domain gets a menu of its own.
    control.value = context.domain.domain;
  };
  /** @type {HTMLSelectElement} */
  const control = h(
    "select",
    { class: "domain-switcher", "aria-label": "Domain", onchange },
    options,
  );
  return control;
}

/**
 * @param {IconName} iconName
 * @param {string} text
 * @param {() => unknown} onclick
 */
const menuButton = (iconName, text, onclick) =>
  h("button", { class: "menu-item", type: "button", onclick }, icon(iconName), text);

/**
 * @param {Caller | null} me
 * @param {DomainContext | undefined} menuDomain
 * @param {string} currentItem
 */
function menu(me, menuDomain, currentItem) {
  /**
   * @param {string} name
   * @param {IconName} iconName
   * @param {string} text
   */
  const link = (name, iconName, text, base = "#") => {
    const props = { href: `${base}/${name}`, "aria-current": name === currentItem && "page" };
    return h("a", { class: "menu-item", ...props }, icon(iconName), h("span", "", text));
  };
  const domainPages = DOMAIN_PAGES.filter(({ role }) => menuDomain?.can(role));
  return h(
    "nav",
    { class: "menu", "aria-label": "Main" },
    domainPages.map(({ name, text }) => link(name, name, text, menuDomain?.href)),
    me?.operator && [
      h("h2", "menu-heading", "Operator"),
      link("domains", "domains", "Domains"),
      link("users", "members", "Users"),
      link("all-usage", "usage", "All usage"),
    ],
    h("div", "spacer"),
    link("api", "api", "API reference"),
    me?.username && link("account", "account", me.username),
    menuButton("theme", "Light or dark", toggleTheme),
    me
      ? menuButton("signOut", "Sign out", () => signOut(me))
      : link("signin", "account", "Sign in"),
  );
}

/**
 * The button that opens and closes the menu on a narrow screen.
 * @param {HTMLElement} sidebar
 */
function menuToggle(sidebar) {
  const props = { class: "button menu-toggle", "aria-label": "Menu", "aria-expanded": "false" };
  const toggle = h("button", props, icon("menu"));
  toggle.addEventListener("click", () => {
    toggle.ariaExpanded = String(sidebar.classList.toggle("open"));
  });
  return toggle;
}

/**
 * @param {ViewContext} context
 * @param {DomainContext | undefined} menuDomain The domain whose pages the menu lists.
 * @param {string} currentItem
 * @param {HTMLElement} main
 */
export function shell(context, menuDomain, currentItem, main) {
  if (menuDomain) localStorage.setItem(LAST_DOMAIN_KEY, menuDomain.domain.domain);
  const sidebar = h("aside", "sidebar");
  sidebar.append(
    h(
      "div",
      "sidebar-head",
      brandHeading(),
      menuDomain && domainSwitcher(menuDomain),
      menuToggle(sidebar),
    ),
    menu(context.me, menuDomain, currentItem),
  );
  const onclick = () => main.querySelector("h1")?.focus();
  const skipLink = h("button", { class: "button skip-link", onclick }, "Skip to the content");
  return h("div", "shell", skipLink, sidebar, main);
}
