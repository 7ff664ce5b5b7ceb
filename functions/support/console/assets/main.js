// Finds the view for the address, and draws it with its loading and error states.

import { ApiError, getJson, getToken, listAll } from "./lib/api.js";
import { h, setChildren } from "./lib/dom.js";
import { supportedZone } from "./lib/format.js";
import { emptyState, errorState, loading } from "./lib/ui.js";
import { withPausedBanner } from "./views/paused-banner.js";
import { applyTheme, DOMAIN_PAGES, LAST_DOMAIN_KEY, shell } from "./views/shell.js";

const ROLES = ["viewer", "responder", "editor", "admin"];
const ALERTING_PAGES = ["things", "alerts", "rules", "channels"];
const app = document.getElementById("app") ?? document.body;
const main = h("main", { id: "main" });

/** @type {{at: number, me: Caller, domains: Domain[], roles: Map<string, Role>} | null} */
let known = null;
let leaving = new AbortController();

async function identify() {
  /** @type {[Caller, Domain[]]} */
  const [me, domains] = await Promise.all([getJson("/v1/me"), listAll("/v1/domains")]);
  /** @type {{domain: string, role: Role}[]} */
  const seats =
    me.username && !me.operator ? await listAll(`/v1/users/${me.username}/memberships`) : [];
  domains.sort((a, b) => (a.name ?? a.domain).localeCompare(b.name ?? b.domain));
  return {
    at: Date.now(),
    me,
    domains,
    roles: new Map(seats.map((seat) => [seat.domain, seat.role])),
  };
}

/** @param {ViewContext} place @param {string | null} name @returns {DomainContext | undefined} */
function siteOf(place, name) {
  const found = place.domains.find((domain) => domain.domain === name);
  if (!found || !known) return;
  const domain = { ...found, timezone: supportedZone(found.timezone) };
  const role = known.me.operator
    ? "admin"
    : (known.roles.get(domain.domain) ?? known.me.role ?? "viewer");
  /** @param {Role} needed */
  const can = (needed) => ROLES.indexOf(role) >= ROLES.indexOf(needed);
  return {
    ...place,
    domain,
    api: `/v1/domains/${domain.domain}`,
    href: `#/d/${domain.domain}`,
    can,
  };
}

/**
 * Each view is a module, fetched when it is first needed.
 * @param {string} module
 * @param {ViewContext} place
 * @returns {Promise<Child>}
 */
async function open(module, place) {
  const loaded = await import(`./views/${module}.js`).catch(() => {
    throw new ApiError(0, "A part of the console did not arrive. Reload the page.");
  });
  return loaded.view(place);
}

const nothing = () =>
  emptyState(
    "domains",
    "There is nothing here for you",
    "It does not exist, or your role does not reach it.",
  );

/** @param {ViewContext} place @param {string} first @param {DomainContext} [site] */
function route(place, first, site) {
  if (first === "api") return open("reference", place);
  if (first === "account" && place.me?.username) return open("account", place);
  if (["users", "domains"].includes(first) && place.me?.operator) return open(first, place);
  if (!first) return open("domains", place);
  const [, name = "things", ...rest] = place.rest;
  const entry = DOMAIN_PAGES.find((entry) => entry.name === name);
  if (first !== "d" || !site || !entry || !site.can(entry.role)) return nothing();
  const view = open(name === "things" ? (rest.length ? "thing" : "fleet") : name, {
    ...site,
    rest,
  });
  return ALERTING_PAGES.includes(name)
    ? withPausedBanner(view, site, name === "things" ? rest[0] : undefined)
    : view;
}

/** @param {boolean} isNew Whether the address has changed. */
async function draw(isNew, forgets = false) {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const [first, ...rest] = path.replaceAll("%3A", ":").split("/");
  /** @param {boolean} [everything] */
  const refresh = (everything) => draw(false, everything);
  let target = main.isConnected ? main : app;
  try {
    if (isNew) setChildren(target, loading());
    // A domain or a role may have been granted since.
    const isUnknown = first === "d" && !known?.domains.some(({ domain }) => domain === rest[0]);
    if (forgets || isUnknown || !getToken() || (known && Date.now() - known.at > 60000))
      known = null;
    const isEntry =
      ["signin", "reset", "join"].includes(first) || location.search.includes("state=");
    if (getToken() && !isEntry) known ??= await identify();
    if (signal.aborted) return;
    /** @type {ViewContext} */
    const place = {
      me: known?.me ?? null,
      domains: known?.domains ?? [],
      rest,
      params: new URLSearchParams(query),
      signal,
      refresh,
    };
    const site = siteOf(place, first === "d" ? rest[0] : null);
    const home =
      site ??
      siteOf(place, localStorage.getItem(LAST_DOMAIN_KEY)) ??
      siteOf(place, place.domains[0]?.domain);
    if (!first && home && !isEntry) return location.replace(`${home.href}/things`);
    const isOutside = isEntry || (!known && first !== "api");
    target = isOutside ? app : main;
    if (!isOutside && (isNew || forgets || !main.isConnected)) {
      setChildren(app, shell(place, home, site ? (rest[1] ?? "things") : first, main));
    }
    const view = await (isOutside
      ? open("signin", { ...place, rest: [first, ...rest] })
      : route(place, first, site));
    if (signal.aborted) return;
    const heading = setChildren(target, view).querySelector("h1");
    document.title = [heading?.textContent, site?.domain.name ?? site?.domain.domain, "Thingstead"]
      .filter(Boolean)
      .join(" · ");
    if (isNew) scrollTo(0, 0);
    if (document.activeElement === document.body) heading?.focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted)
      setChildren(
        target,
        errorState(error, () => draw(true, true)),
      );
  }
}

function arrive() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  draw(true);
}

applyTheme();
addEventListener("hashchange", arrive);
addEventListener("signedout", arrive);
arrive();
