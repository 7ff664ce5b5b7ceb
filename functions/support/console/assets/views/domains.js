// All domains, for operators. It is also what someone sees who has none.

import { sendJson } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { field, input, NAME_HINT, NAME_PROPS, openFormDialog } from "../lib/forms.js";
import { badge, button, emptyState, page, table } from "../lib/ui.js";
import { zoneField } from "./settings.js";

const MAX_SHOWN = 200;

/** @param {ViewContext} context */
function create(context) {
  const fields = [
    field("ID", input("domain", "", { ...NAME_PROPS, placeholder: "acme" }), NAME_HINT),
    field("Display name", input("name", "", { placeholder: "Acme Foods" })),
    zoneField(new Intl.DateTimeFormat().resolvedOptions().timeZone),
  ];
  openFormDialog("Create a domain", fields, "Create", async (values) => {
    await sendJson("POST", "/v1/domains", { ...values, name: values.name || null });
    history.pushState(null, "", `#/d/${values.domain}/things`);
    await context.refresh(true);
  });
}

/** @param {ViewContext} context */
export function view(context) {
  /** @type {import("../lib/ui.js").Column<Domain>[]} */
  const columns = [
    [
      "Domain",
      ({ domain, name }) => [
        h("a", { class: "row-link", href: `#/d/${domain}/things` }, name ?? domain),
        name && h("small", "block", domain),
      ],
    ],
    ["Time zone", (domain) => domain.timezone],
    ["Retention", (domain) => domain.retention ?? "forever"],
    [
      "Status",
      (domain) => (domain.suspended ? badge("Suspended", "warning") : badge("Active", "success")),
    ],
  ];
  const [list, isOperator] = [h("div"), context.me?.operator];
  const search = input("q", "", {
    type: "search",
    placeholder: "Search domains",
    "aria-label": "Search domains",
    oninput: draw,
  });
  function draw() {
    const found = context.domains.filter(({ domain, name }) =>
      `${domain} ${name ?? ""}`.toLowerCase().includes(search.value.toLowerCase()),
    );
    const more =
      found.length > MAX_SHOWN &&
      h(
        "div",
        "card-foot muted",
        `The first ${MAX_SHOWN} of ${found.length}. Search for the others.`,
      );
    setChildren(
      list,
      table(
        columns,
        found.slice(0, MAX_SHOWN),
        emptyState("domains", "Nothing matches", "Try another name."),
      ),
      more,
    );
  }
  draw();
  const none = emptyState(
    "domains",
    "No domains yet",
    isOperator
      ? "A domain is one customer, with its own things and members."
      : "Ask for an invitation link, and open it here.",
  );
  return page(
    "Domains",
    "Each is sealed from the others.",
    isOperator && button("Create a domain", () => create(context), "primary"),
    h("div", "card", context.domains.length ? [h("div", "toolbar", search), list] : none),
  );
}
