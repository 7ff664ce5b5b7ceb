// A domain's things. All are searched here, and latest values are fetched only for those in sight.

import { listAll, listFiringAlerts, withQuery } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount, formatValue, relativeTime, unitOf } from "../lib/format.js";
import { input, select } from "../lib/forms.js";
import {
  badge,
  button,
  emptyState,
  errorMessage,
  labelBadges,
  notice,
  page,
  poll,
  table,
} from "../lib/ui.js";

const PER_PAGE = 50;
const VALUES_SHOWN = 3;
const LABELS_OFFERED = 200;

/** @param {Thing} thing @param {LatestValues | undefined} latest */
function values(thing, latest) {
  if (!latest) return h("span", "pending");
  const fields = Object.entries(latest.fields);
  if (!fields.length) return h("span", "muted", "No readings");
  const shown = fields
    .slice(0, VALUES_SHOWN)
    .map(([name, { value }]) =>
      h("span", "value", h("small", "", name), h("b", "", formatValue(value, unitOf(thing, name)))),
    );
  return h(
    "div",
    "values",
    shown,
    fields.length > VALUES_SHOWN && h("small", "", `+${fields.length - VALUES_SHOWN}`),
  );
}

/** @param {Thing} thing @param {Alert[]} alerts */
function status(thing, alerts) {
  if (thing.disabled) return badge("Disabled", "warning");
  return alerts.length
    ? alerts.map((alert) => badge(alert.condition, "error"))
    : badge("No alert", "success");
}

/**
 * The most used first.
 * @param {Thing[]} things
 */
function labelsOf(things) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const pair of things.flatMap((thing) => Object.entries(thing.labels))) {
    counts.set(pair.join(":"), (counts.get(pair.join(":")) ?? 0) + 1);
  }
  return [...counts]
    .sort((a, b) => b[1] - a[1])
    .slice(0, LABELS_OFFERED)
    .map(([label]) => label)
    .sort();
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {[Thing[], Alert[]]} */
  let [things, alerts] = await Promise.all([
    listAll(`${context.api}/things`),
    listFiringAlerts(context),
  ]);
  const add = (kind = "primary") =>
    context.can("editor") &&
    button("Add a thing", async () => (await import("./add-thing.js")).addThing(context), kind);
  const upload =
    context.can("editor") &&
    button("Upload CSV", async () => (await import("./upload.js")).upload(context));
  if (!things.length) {
    const hint = context.can("editor")
      ? "Add one to get its key, or upload a file of readings."
      : "An editor of this domain can add one.";
    return page(
      "Things",
      null,
      [upload, add()],
      h("div", "card", emptyState("things", "No things yet", hint)),
    );
  }
  /** @type {Map<string, LatestValues>} */
  const latest = new Map();
  const order = new Intl.Collator(undefined, { numeric: true });
  things.sort((a, b) => order.compare(a.name ?? a.thing, b.name ?? b.thing));
  const texts = new Map(
    things.map((thing) => [
      thing,
      [thing.thing, thing.name, ...Object.values(thing.labels)].join(" ").toLowerCase(),
    ]),
  );
  const [list, tiles, trouble] = [h("div"), h("div", "tiles"), h("div", "messages")];
  let [start, timer] = [0, 0];
  const change = () => move(0);
  const search = input("q", context.params.get("q"), {
    type: "search",
    placeholder: "Search things",
    "aria-label": "Search things",
    oninput: change,
  });
  const labels = [...new Set([...labelsOf(things), ...context.params.getAll("label")])];
  const label = select("label", [["", "All labels"], ...labels], context.params.get("label"), {
    "aria-label": "Label",
    onchange: change,
  });

  /** Returns the things in sight. */
  function draw() {
    /** @type {Map<string, Alert[]>} */
    const alarms = new Map();
    for (const alert of alerts)
      alarms.set(alert.thing, [...(alarms.get(alert.thing) ?? []), alert]);
    const [terms, [key, value]] = [
      search.value.toLowerCase().split(" "),
      label.value.split(/:(.*)/s),
    ];
    const found = things.filter(
      (thing) =>
        (!label.value || thing.labels[key] === value) &&
        terms.every((term) => texts.get(thing)?.includes(term)),
    );
    found.sort((a, b) => Number(alarms.has(b.thing)) - Number(alarms.has(a.thing)));
    const shown = found.slice(start, start + PER_PAGE);
    /** @type {import("../lib/ui.js").Column<Thing>[]} */
    const columns = [
      [
        "Thing",
        (thing) => [
          h(
            "a",
            { class: "row-link", href: `${context.href}/things/${thing.thing}` },
            thing.name ?? thing.thing,
          ),
          thing.name && h("small", "block", thing.thing),
        ],
      ],
      ["Status", (thing) => h("div", "badges", status(thing, alarms.get(thing.thing) ?? []))],
      ["Latest", (thing) => values(thing, latest.get(thing.thing))],
      ["Labels", (thing) => h("div", "badges", labelBadges(thing.labels))],
      [
        "Last seen",
        (thing) =>
          latest.has(thing.thing) &&
          relativeTime(latest.get(thing.thing)?.last_seen ?? null, context.domain.timezone),
      ],
    ];
    const focused = list.contains(document.activeElement)
      ? document.activeElement?.textContent
      : null;
    setChildren(
      list,
      table(
        columns,
        shown,
        emptyState("things", "Nothing matches", "Try fewer words, or another label."),
      ),
      found.length > PER_PAGE &&
        h(
          "div",
          "card-foot",
          h(
            "span",
            "muted",
            `${start + 1}–${start + shown.length} of ${formatCount(found.length, "thing")}`,
          ),
          h(
            "div",
            "actions",
            start > 0 && button("Previous", () => move(start - PER_PAGE)),
            start + PER_PAGE < found.length && button("Next", () => move(start + PER_PAGE)),
          ),
        ),
    );
    [...list.querySelectorAll("a"), ...list.querySelectorAll("button")]
      .find((control) => control.textContent === focused)
      ?.focus({ preventScroll: true });
    const counts = {
      Things: things.length,
      Firing: alerts.length,
      Disabled: things.filter((thing) => thing.disabled).length,
    };
    setChildren(
      tiles,
      Object.entries(counts).map(([name, count]) =>
        h(
          "div",
          name === "Firing" && count ? "tile error" : "tile",
          h("small", "", name),
          h("b", "", count.toLocaleString()),
        ),
      ),
    );
    return shown;
  }

  async function fetchLatest() {
    const names = draw().map((thing) => thing.thing);
    try {
      /** @type {LatestValues[]} */
      const found = names.length
        ? await listAll(`${context.api}/metrics/latest`, { things: names.join(",") })
        : [];
      for (const one of found) latest.set(one.thing, one);
      setChildren(trouble);
      draw();
    } catch (error) {
      setChildren(
        trouble,
        notice(`The latest values are not current. ${errorMessage(error)}`, "error"),
      );
    }
  }

  /** @param {number} to */
  function move(to) {
    start = to;
    draw();
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (context.signal.aborted) return;
      history.replaceState(
        null,
        "",
        withQuery(`${context.href}/things`, { q: search.value, label: label.value }),
      );
      fetchLatest();
    }, 150);
  }

  fetchLatest();
  poll(context.signal, 20, async () => {
    alerts = await listFiringAlerts(context).catch(() => alerts);
    await fetchLatest();
  });
  const suspended =
    context.domain.suspended &&
    notice("This domain is suspended. It takes no readings and raises no alerts.", "warning");
  return page(
    "Things",
    null,
    [upload, add()],
    suspended,
    tiles,
    trouble,
    h("div", "card", h("div", "toolbar", search, label), list),
  );
}
