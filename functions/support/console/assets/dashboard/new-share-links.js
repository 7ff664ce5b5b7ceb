// The dialogs that create share links, one at a time or one for each value of a label.

import { listAll, sendJson } from "../lib/api.js";
import { csvFile, textCell } from "../lib/csv.js";
import { openDialog, openFormDialog, showSecret } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { saveFile } from "../lib/downloads.js";
import { formatCount } from "../lib/format.js";
import { expiryField, field, input, select } from "../lib/forms.js";
import { commonLabelKeys, compareText, labelOf } from "../lib/things.js";
import { button, copyable, errorMessage, notice } from "../lib/ui.js";
import { describeScope, scopePicker } from "../views/scope-picker.js";

/**
 * The dashboard that gets new links.
 * @typedef {object} LinkTarget
 * @property {DomainContext} context
 * @property {string} path The API path of its links.
 * @property {{name: string, variables?: string[]}} dashboard
 * @property {ShareLink[]} links The links that it already has.
 * @property {(created: ShareLink[]) => void} onCreated
 */

/** @typedef {ShareLink & {url: string}} NewLink */

const UNSCOPED_WARNING =
  "Without a limit, the link shows every thing that the dashboard's widgets select, at all " +
  "times. That includes things and widgets that are added later.";

/** @param {LinkTarget} target */
export async function openNewLinkDialog({ context, path, onCreated }) {
  const picker = await scopePicker(context, null);
  const warning = h("div", "messages");
  const isUnscoped = () => {
    try {
      return picker.read() === null;
    } catch {
      // A limit is being chosen, and is not complete yet.
      return false;
    }
  };
  const update = () => setChildren(warning, isUnscoped() && notice(UNSCOPED_WARNING, "warning"));
  picker.element.addEventListener("change", update);
  update();
  const name = field(
    "Who it is for",
    input("name", "", { maxlength: 256 }),
    "Only admins see this.",
  );
  const fields = [name, picker.element, warning, expiryField()];
  openFormDialog("New link", fields, "Create", async (values) => {
    const body = {
      name: values.name || null,
      scope: picker.read(),
      expires_in: values.expires_in || null,
    };
    /** @type {NewLink} */
    const created = await sendJson("POST", path, body);
    onCreated([created]);
    showSecret("New link", created.url, "Send this link only to those who may see the dashboard.");
  });
}

/**
 * The label's values, without those that a link is limited to already.
 * @param {Thing[]} things
 * @param {ShareLink[]} links
 * @param {string} key
 */
function valuesOf(things, links, key) {
  const all = [...new Set(things.flatMap((thing) => labelOf(thing, key) ?? []))].sort(compareText);
  const linked = new Set(links.map(({ scope }) => JSON.stringify(scope?.labels)));
  const unlinked = all.filter((value) => !linked.has(JSON.stringify({ [key]: [value] })));
  return { unlinked, linkedCount: all.length - unlinked.length };
}

/**
 * @param {NewLink[]} links
 * @param {string} zone
 */
function linksCsv(links, zone) {
  const lines = links.map(({ name, scope, expires, url }) => {
    const cells = [name ?? "", describeScope(scope, zone), expires ?? "", url];
    return `${cells.map(textCell).join(",")}\n`;
  });
  return csvFile(["name", "shows", "expires", "url"], lines);
}

/**
 * @param {LinkTarget} target
 * @param {NewLink[]} links
 * @param {string | null} failure Why the remaining links were not created.
 */
function showNewLinks({ context, dashboard }, links, failure) {
  const download = () =>
    saveFile(linksCsv(links, context.domain.timezone), `${dashboard.name}-links.csv`);
  const rows = links.map(({ name, url }) =>
    h("div", "field", h("b", "", name), copyable(url, `The link for ${name}`)),
  );
  /** @param {() => void} close */
  const body = (close) => [
    failure && notice(`The other links were not created. ${failure}`, "error"),
    notice("Download or copy the links now. They will not be shown again.", "warning"),
    h("div", "actions", button("Download as CSV", download, "primary"), button("Done", close)),
    rows,
  ];
  openDialog(formatCount(links.length, "new link"), body, "wide");
}

/**
 * Stops at the first failure. The links before it are still shown, since that is possible only once.
 * @param {LinkTarget} target
 * @param {JsonObject[]} bodies
 * @param {HTMLElement} status
 */
async function createLinks(target, bodies, status) {
  /** @type {NewLink[]} */
  const created = [];
  let failure = null;
  try {
    for (const body of bodies) {
      created.push(await sendJson("POST", target.path, body));
      status.textContent = `Created ${created.length} of ${bodies.length}.`;
    }
  } catch (error) {
    if (!created.length) throw error;
    failure = errorMessage(error);
  }
  target.onCreated(created);
  showNewLinks(target, created, failure);
}

/** @param {LinkTarget} target */
export async function openLinksByLabelDialog(target) {
  /** @type {Thing[]} */
  const things = await listAll(target.context.paths.things);
  const keys = commonLabelKeys(things);
  if (!keys.length) throw new Error("No thing has a label yet. Add one such as “flat: 1a” first.");
  const status = h("p", { class: "muted", role: "status" });
  const update = () => {
    const { unlinked, linkedCount } = valuesOf(things, target.links, key.value);
    const skipped = linkedCount
      ? ` It skips ${formatCount(linkedCount, "value")} with a link.`
      : "";
    status.textContent = `This makes ${formatCount(unlinked.length, "link")}.${skipped}`;
  };
  /** @type {HTMLSelectElement} */
  const key = select("key", keys, target.dashboard.variables?.[0], { onchange: update });
  update();
  const hint = "Each link shows only the things with one value of this label, at all times.";
  const fields = [field("Label", key, hint), expiryField(), status];
  openFormDialog("A link for each value of a label", fields, "Create", (values) => {
    const bodies = valuesOf(things, target.links, key.value).unlinked.map((value) => ({
      name: `${key.value} ${value}`.slice(0, 256),
      scope: { labels: { [key.value]: [value] } },
      expires_in: values.expires_in || null,
    }));
    if (!bodies.length) throw new Error("Each value of this label has a link already.");
    return createLinks(target, bodies, status);
  });
}
