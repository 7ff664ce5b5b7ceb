// The entry point and router: finds the view for the URL, and renders it with loading and error
// states.

import { ApiError, getJson, getToken, listAll } from "./lib/api.js";
import { applyBrand, forgetBrands, loadBrand, windowTitle } from "./lib/brand.js";
import { h, setChildren } from "./lib/dom.js";
import { supportedZone } from "./lib/format.js";
import { domainHref } from "./lib/links.js";
import { isCallback } from "./lib/oidc.js";
import { domainPaths, PATHS, userPaths } from "./lib/paths.js";
import { coversPresent, includesRole } from "./lib/roles.js";
import { emptyState, errorState, loading } from "./lib/ui.js";
import { withPausedBanner } from "./views/paused-banner.js";
import { applyTheme, DOMAIN_PAGES, LAST_DOMAIN_KEY, shell } from "./views/shell.js";
import { startHref } from "./views/start-page.js";

/**
 * Who is signed in, and which domains they can open.
 * @typedef {{fetchedAt: number, me: Caller, domains: Domain[], memberships: Member[]}} Identity
 */

/**
 * The parts of a URL fragment of the form `#/SECTION/SEGMENTS?PARAMS`.
 * @typedef {{section: string, segments: string[], params: URLSearchParams}} Route
 */

/**
 * The module of each view, which is downloaded when it is first needed.
 * @type {Record<string, () => Promise<{view(context: ViewContext): Child | Promise<Child>}>>}
 */
const VIEWS = {
  account: () => import("./views/account.js"),
  alerts: () => import("./views/alerts.js"),
  "all-usage": () => import("./views/all-usage.js"),
  analysis: () => import("./views/analysis.js"),
  audit: () => import("./views/audit.js"),
  channels: () => import("./views/channels.js"),
  dashboard: () => import("./dashboard/page.js"),
  dashboardEditor: () => import("./dashboard/editor.js"),
  dashboards: () => import("./dashboard/list.js"),
  domains: () => import("./views/domains.js"),
  keys: () => import("./views/keys.js"),
  members: () => import("./views/members.js"),
  profiles: () => import("./views/field-profiles.js"),
  reference: () => import("./views/reference.js"),
  rules: () => import("./views/rules.js"),
  settings: () => import("./views/settings.js"),
  share: () => import("./dashboard/shared-page.js"),
  signin: () => import("./views/signin.js"),
  thing: () => import("./views/thing.js"),
  things: () => import("./views/fleet.js"),
  usage: () => import("./views/usage.js"),
  users: () => import("./views/users.js"),
};

const PAGES_WITH_PAUSED_BANNER = ["things", "alerts", "rules", "channels"];
const SIGN_IN_SECTIONS = ["signin", "reset", "join"];
const IDENTITY_TTL_MS = 60_000;

const app = document.getElementById("app") ?? document.body;
const main = h("main", { id: "main" });

/** @type {Identity | null} */
let identity = null;
let currentRender = new AbortController();

/** @returns {Promise<Identity>} */
async function fetchIdentity() {
  /** @type {[Caller, Domain[]]} */
  const [me, domains] = await Promise.all([getJson(PATHS.me), listAll(PATHS.domains)]);
  /** @type {Member[]} */
  const memberships =
    me.username && !me.operator ? await listAll(userPaths(me.username).memberships) : [];
  domains.sort((a, b) => (a.name ?? a.domain).localeCompare(b.name ?? b.domain));
  return { fetchedAt: Date.now(), me, domains, memberships };
}

/** @param {Route} route */
function isIdentityStale(route) {
  if (!identity || !getToken()) return true;
  if (Date.now() - identity.fetchedAt > IDENTITY_TTL_MS) return true;
  // The user may have been added to this domain since the list was fetched.
  const wanted = domainInRoute(route);
  return wanted !== undefined && !identity.domains.some(({ domain }) => domain === wanted);
}

/** @returns {Route} */
function currentRoute() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const [section, ...segments] = path.replaceAll("%3A", ":").split("/");
  return { section, segments, params: new URLSearchParams(query) };
}

/** @param {Route} route */
const domainInRoute = ({ section, segments }) => (section === "d" ? segments[0] : undefined);

/** @param {Route} route */
const pageInDomain = ({ segments }) => segments[1];

/**
 * @param {Route} route
 * @param {AbortSignal} signal
 * @returns {ViewContext}
 */
function viewContext({ segments, params }, signal) {
  return {
    me: identity?.me ?? null,
    domains: identity?.domains ?? [],
    segments,
    params,
    signal,
    refresh: ({ reloadIdentity = false } = {}) => render({ isNavigation: false, reloadIdentity }),
  };
}

/**
 * The context for the named domain's views, or undefined if the caller cannot see that domain.
 * @param {ViewContext} context
 * @param {string | null | undefined} name
 * @returns {DomainContext | undefined}
 */
function domainContext(context, name) {
  const domain = context.domains.find((candidate) => candidate.domain === name);
  if (!domain || !identity) return;
  const { me, memberships } = identity;
  /** @param {string} other */
  const grantIn = (other) => memberships.find((member) => member.domain === other) ?? me;
  /** @param {string} other */
  const roleIn = (other) => (me.operator ? "admin" : (grantIn(other).role ?? "viewer"));
  const scope = grantIn(domain.domain).scope ?? null;
  const isEditor = includesRole(roleIn(domain.domain), "editor");
  return {
    ...context,
    domain: { ...domain, timezone: supportedZone(domain.timezone) },
    paths: domainPaths(domain.domain),
    href: domainHref(domain.domain),
    can: (needed, other = domain.domain) => includesRole(roleIn(other), needed),
    scope,
    canChangeDomain: () => isEditor && !scope,
    canChangeThings: () => isEditor && coversPresent(scope),
  };
}

/**
 * The domain that the menu shows when the URL names none: the last one visited, or else the first.
 * @param {ViewContext} context
 */
function defaultDomain(context) {
  const lastVisited = domainContext(context, localStorage.getItem(LAST_DOMAIN_KEY));
  return lastVisited ?? domainContext(context, context.domains[0]?.domain);
}

/**
 * @param {string} name
 * @param {ViewContext} context
 */
async function loadView(name, context) {
  const module = await VIEWS[name]().catch(() => {
    throw new ApiError(0, "Part of the console failed to load. Reload the page.");
  });
  return module.view(context);
}

function notFound() {
  const text = "This page does not exist, or your role does not allow you to see it.";
  return emptyState("domains", "There is nothing here for you", text);
}

/**
 * @param {Route} route
 * @param {DomainContext} context
 */
function domainView(route, context) {
  const page = DOMAIN_PAGES.find(({ name }) => name === pageInDomain(route));
  if (!page || !context.can(page.role)) return notFound();
  const segments = route.segments.slice(2);
  if (page.name === "dashboards" && segments[0]) {
    const isEditing = segments[1] === "edit" && context.canChangeDomain();
    return loadView(isEditing ? "dashboardEditor" : "dashboard", { ...context, segments });
  }
  const thing = page.name === "things" ? segments[0] : undefined;
  const view = loadView(thing === undefined ? page.name : "thing", { ...context, segments });
  if (!PAGES_WITH_PAUSED_BANNER.includes(page.name)) return view;
  return withPausedBanner(view, context, thing);
}

/**
 * The view that goes beside the menu.
 * @param {Route} route
 * @param {ViewContext} context
 * @param {DomainContext} [openDomain]
 */
function mainView(route, context, openDomain) {
  const { section } = route;
  if (openDomain) return domainView(route, openDomain);
  if (section === "") return loadView("domains", context);
  if (section === "api") return loadView("reference", context);
  if (section === "account" && context.me?.username) return loadView("account", context);
  if (["users", "all-usage", "domains"].includes(section) && context.me?.operator)
    return loadView(section, context);
  return notFound();
}

/**
 * Puts a view on the page, and takes the window's title and the keyboard focus from its heading.
 * @param {HTMLElement} target
 * @param {Child} view
 * @param {Domain} [domain]
 */
function showView(target, view, domain) {
  const heading = setChildren(target, view).querySelector("h1");
  document.title = windowTitle(heading?.textContent, domain?.name ?? domain?.domain);
  if (document.activeElement === document.body) heading?.focus({ preventScroll: true });
}

/**
 * Renders the view for the current URL, and cancels the previous render.
 * @param {{isNavigation: boolean, reloadIdentity: boolean}} options
 */
async function render({ isNavigation, reloadIdentity }) {
  currentRender.abort();
  currentRender = new AbortController();
  const { signal } = currentRender;
  const route = currentRoute();
  const isSignInUrl = SIGN_IN_SECTIONS.includes(route.section) || isCallback();
  const isShared = route.section === "share";
  let target = main.isConnected && !isShared ? main : app;
  try {
    if (isNavigation) setChildren(target, loading());
    if (isShared) {
      const view = await loadView("share", viewContext(route, signal));
      if (!signal.aborted) setChildren(app, view);
      return;
    }
    if (reloadIdentity || isIdentityStale(route)) identity = null;
    if (reloadIdentity) forgetBrands();
    // The brand of a domain that has opened before loads together with the identity, so that it
    // does not delay the page.
    const lastDomain = localStorage.getItem(LAST_DOMAIN_KEY);
    if (getToken() && domainInRoute(route) === lastDomain) loadBrand(lastDomain);
    if (getToken() && !isSignInUrl) identity ??= await fetchIdentity();
    if (signal.aborted) return;

    const context = viewContext(route, signal);
    const openDomain = domainContext(context, domainInRoute(route));
    const menuDomain = openDomain ?? defaultDomain(context);
    const isStart = !route.section || (openDomain && !route.segments[1]);
    if (isStart && menuDomain && !isSignInUrl) {
      const href = await startHref(menuDomain);
      if (!signal.aborted) location.replace(href);
      return;
    }

    const showsSignIn = isSignInUrl || (!identity && route.section !== "api");
    const brand = await loadBrand(showsSignIn ? null : menuDomain?.domain.domain);
    if (signal.aborted) return;
    applyBrand(brand);
    target = showsSignIn ? app : main;
    if (!showsSignIn && (isNavigation || reloadIdentity || !main.isConnected)) {
      const currentItem = openDomain ? pageInDomain(route) : route.section;
      setChildren(app, shell(context, menuDomain, currentItem, main));
    }
    const view = showsSignIn
      ? await loadView("signin", { ...context, segments: [route.section, ...route.segments] })
      : await mainView(route, context, openDomain);
    if (signal.aborted) return;
    showView(target, view, openDomain?.domain);
    if (isNavigation) scrollTo(0, 0);
  } catch (error) {
    const retry = () => render({ isNavigation: true, reloadIdentity: true });
    if (!signal.aborted) setChildren(target, errorState(error, retry));
  }
}

function navigate() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  render({ isNavigation: true, reloadIdentity: false });
}

/**
 * A view with unsaved work can cancel the event `leaving`, which puts its address back.
 * @param {HashChangeEvent} event
 */
function onHashChange({ oldURL }) {
  if (dispatchEvent(new Event("leaving", { cancelable: true }))) navigate();
  else history.pushState(null, "", oldURL);
}

applyTheme();
addEventListener("hashchange", onHashChange);
addEventListener("signedout", navigate);
navigate();
