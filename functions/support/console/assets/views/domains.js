// All domains, for operators. It is also what someone sees who has none.

import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ask, field, input, NAME, NAME_HINT } from "../lib/forms.js";
import { badge, button, empty, page, table } from "../lib/ui.js";
import { zoneField } from "./settings.js";

const MOST_SHOWN = 200;

/** @param {Place} place */
function create(place) {
  const fields = [
    field("ID", input("domain", "", { ...NAME, placeholder: "acme" }), NAME_HINT),
    field("Display name", input("name", "", { placeholder: "Acme Foods" })),
    zoneField(new Intl.DateTimeFormat().resolvedOptions().timeZone),
  ];
  ask("Create a domain", fields, "Create", async (values) => {
    await call("POST", "/v1/domains", { ...values, name: values.name || null });
    history.pushState(null, "", `#/d/${values.domain}/things`);
    await place.refresh(true);
  });
}

/** @param {Place} place */
export function view(place) {
  /** @type {import("../lib/ui.js").Column<Domain>[]} */
  const columns = [
    [
      "Domain",
      ({ domain, name }) => [
        h("a", { class: "strong", href: `#/d/${domain}/things` }, name ?? domain),
        name && h("small", "block", domain),
      ],
    ],
    ["Time zone", (domain) => domain.timezone],
    ["Retention", (domain) => domain.retention ?? "forever"],
    [
      "Status",
      (domain) => (domain.suspended ? badge("Suspended", "warn") : badge("Active", "good")),
    ],
  ];
  const [list, isOperator] = [h("div"), place.me?.operator];
  const search = input("q", "", {
    type: "search",
    placeholder: "Search domains",
    "aria-label": "Search domains",
    oninput: draw,
  });
  function draw() {
    const found = place.domains.filter(({ domain, name }) =>
      `${domain} ${name ?? ""}`.toLowerCase().includes(search.value.toLowerCase()),
    );
    const more =
      found.length > MOST_SHOWN &&
      h(
        "div",
        "card-foot muted",
        `The first ${MOST_SHOWN} of ${found.length}. Search for the others.`,
      );
    fill(
      list,
      table(
        columns,
        found.slice(0, MOST_SHOWN),
        empty("domains", "Nothing matches", "Try another name."),
      ),
      more,
    );
  }
  draw();
  const none = empty(
    "domains",
    "No domains yet",
    isOperator
      ? "A domain is one customer, with its own things and members."
      : "Ask for an invitation link, and open it here.",
  );
  return page(
    "Domains",
    "Each is sealed from the others.",
    isOperator && button("Create a domain", () => create(place), "primary"),
    h("div", "card", place.domains.length ? [h("div", "toolbar", search), list] : none),
  );
}
