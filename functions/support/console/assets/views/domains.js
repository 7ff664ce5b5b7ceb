// The list of all domains, for operators. A user who has no domain lands on this page too.

import { getJson, sendJson } from "../lib/api.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { field, input, NAME_HINT, NAME_PROPS, searchInput, timeZoneField } from "../lib/forms.js";
import { domainHref, thingsHref } from "../lib/links.js";
import { PATHS } from "../lib/paths.js";
import { table } from "../lib/tables.js";
import { badge, button, emptyState, page } from "../lib/ui.js";
import { brandCard } from "./brand-card.js";

const MAX_DOMAINS_SHOWN = 200;

/** @param {Domain} domain */
function nameCell({ domain, name }) {
  const link = h("a", { class: "row-link", href: domainHref(domain) }, name ?? domain);
  return [link, name && h("small", "block", domain)];
}

/** @type {Column<Domain>[]} */
const COLUMNS = [
  ["Domain", nameCell],
  ["Time zone", (domain) => domain.timezone],
  ["Retention", (domain) => domain.retention ?? "forever"],
  [
    "Status",
    (domain) => (domain.suspended ? badge("Suspended", "warning") : badge("Active", "success")),
  ],
];

/** @param {ViewContext} context */
function openCreateDialog(context) {
  const fields = [
    field("ID", input("domain", "", { ...NAME_PROPS, placeholder: "acme" }), NAME_HINT),
    field("Display name", input("name", "", { placeholder: "Acme Foods" })),
    timeZoneField(new Intl.DateTimeFormat().resolvedOptions().timeZone),
  ];
  openFormDialog("Create a domain", fields, "Create", async (values) => {
    await sendJson("POST", PATHS.domains, { ...values, name: values.name || null });
    history.pushState(null, "", thingsHref(values.domain));
    await context.refresh({ reloadIdentity: true });
  });
}

/**
 * @param {Domain[]} domains
 * @param {string} query
 */
function searchResults(domains, query) {
  const matches = domains.filter(({ domain, name }) =>
    `${domain} ${name ?? ""}`.toLowerCase().includes(query.toLowerCase()),
  );
  const shown = matches.slice(0, MAX_DOMAINS_SHOWN);
  const footerText = `The first ${shown.length} of ${matches.length}. Search for the others.`;
  return [
    table(COLUMNS, shown, emptyState("domains", "Nothing matches", "Try another name.")),
    shown.length < matches.length && h("div", "card-foot muted", footerText),
  ];
}

/** @param {Domain[]} domains */
function searchableList(domains) {
  const results = h("div", "", searchResults(domains, ""));
  /** @type {HTMLInputElement} */
  const search = searchInput("Search domains", "", () =>
    setChildren(results, searchResults(domains, search.value)),
  );
  return [h("div", "toolbar", search), results];
}

/**
 * Null if the brand cannot be read, as when the portal function is not deployed.
 * @param {ViewContext} context
 */
async function defaultBrandCard(context) {
  /** @type {Brand | null} */
  const saved = await getJson(PATHS.brand).catch(() => null);
  if (!saved) return null;
  return brandCard(context, {
    title: "The installation's brand",
    explanation: "The sign-in page shows this brand, and so does each domain without its own.",
    brand: saved,
    defaults: {},
    save: (brand) => sendJson("PUT", PATHS.brand, brand),
  });
}

/** @param {ViewContext} context */
export async function view(context) {
  const { domains, me } = context;
  const hint = me?.operator
    ? "A domain is one customer, with its own things and members."
    : "Ask for an invitation link, and open it here.";
  return page(
    "Domains",
    "Each domain is isolated from the others.",
    me?.operator && button("Create a domain", () => openCreateDialog(context), "primary"),
    h(
      "div",
      "card",
      domains.length ? searchableList(domains) : emptyState("domains", "No domains yet", hint),
    ),
    me?.operator && (await defaultBrandCard(context)),
  );
}
