// A domain's notification channels, and the dialog that edits a channel.

import { listAll, sendJson } from "../lib/api.js";
import { openConfirmDialog, openFormDialog, showSecret } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import {
  checkboxGroup,
  checkedNames,
  field,
  formatPairs,
  input,
  NAME_HINT,
  NAME_PROPS,
  parsePairs,
  select,
  textarea,
} from "../lib/forms.js";
import { itemPath } from "../lib/paths.js";
import { ROLE_OPTIONS } from "../lib/roles.js";
import { table } from "../lib/tables.js";
import { badge, button, emptyState, errorToast, page, toast } from "../lib/ui.js";

/** @type {StringMap} */
const KIND_NAMES = {
  email: "Email",
  slack: "Slack",
  discord: "Discord",
  ntfy: "ntfy",
  webhook: "Signed webhook",
};
const RECIPIENT_PREFIX = "to ";
const ROLE_PREFIX = "role ";

/**
 * The choice of kind, followed by the recipients for an email channel or the URL for any other
 * kind. A webhook also has headers.
 * @param {Member[]} members
 * @param {Channel} [channel]
 */
function destinationFields(members, channel) {
  const kind = select("kind", Object.entries(KIND_NAMES), channel?.kind ?? "slack", {
    onchange: updateInputs,
  });
  const url = input("url", channel?.url, { type: "url", required: true, placeholder: "https://" });
  const urlField = field("URL", url, "The URL of the incoming webhook, or of the ntfy topic.");
  const recipients = checkboxGroup({
    legend: "Members",
    prefix: RECIPIENT_PREFIX,
    names: members.map(({ username }) => username),
    checked: channel?.to ?? [],
    whenEmpty: "The domain has no members.",
  });
  const roles = checkboxGroup({
    legend: "Everyone with the role",
    prefix: ROLE_PREFIX,
    names: ROLE_OPTIONS.map(([role]) => role),
    checked: channel?.roles ?? [],
    whenEmpty: "",
  });
  const rolesHint =
    "A role does not include higher roles. Each person gets mail only about things they can see.";
  roles.append(h("small", "block", rolesHint));
  const headersField = field(
    "Headers",
    textarea("headers", formatPairs(channel?.headers ?? {})),
    "Optional. One on each line, such as “Authorization: Bearer TOKEN”.",
  );
  function updateInputs() {
    const isEmail = kind.value === "email";
    url.disabled = isEmail;
    urlField.hidden = isEmail;
    recipients.hidden = !isEmail;
    roles.hidden = !isEmail;
    headersField.hidden = kind.value !== "webhook";
  }
  updateInputs();
  return [field("Kind", kind), urlField, headersField, roles, recipients];
}

/** @param {StringMap} values */
function readDestinationFields(values) {
  const { kind, url } = values;
  if (kind === "webhook") return { kind, url, headers: parsePairs(values.headers) };
  if (kind !== "email") return { kind, url };
  const roles = checkedNames(values, ROLE_PREFIX);
  return { kind, roles, to: checkedNames(values, RECIPIENT_PREFIX) };
}

/** @param {Channel} channel */
function destinationCell({ url, to = [], roles = [] }) {
  if (url) return new URL(url).host;
  return [...roles.map((role) => `every ${role}`), ...to].join(", ");
}

/**
 * @param {DomainContext} context
 * @param {Channel[]} channels
 * @param {Channel} [existing] The channel to edit. If omitted, the dialog adds a channel.
 */
async function openChannelDialog(context, channels, existing) {
  /** @type {Member[]} */
  const members = await listAll(context.paths.memberships);
  const fields = [
    !existing && field("Name", input("name", "", { ...NAME_PROPS, placeholder: "ops" }), NAME_HINT),
    destinationFields(members, existing),
  ];
  const title = existing ? `Edit ${existing.name}` : "Add a channel";
  openFormDialog(title, fields, "Save", async (values) => {
    if (channels.some(({ name }) => name === values.name)) {
      throw new Error("A channel with this name already exists.");
    }
    const path = itemPath(context.paths.channels, existing?.name ?? values.name);
    /** @type {Channel} */
    const saved = await sendJson("PUT", path, readDestinationFields(values));
    if (saved.secret) {
      const instructions =
        "Your receiver uses this secret to verify each delivery, as Standard Webhooks describes.";
      showSecret("Signing secret", saved.secret, instructions);
    }
    for (const warning of saved.warnings ?? []) errorToast(warning);
    await context.refresh();
  });
}

/**
 * @param {DomainContext} context
 * @param {Channel} channel
 */
async function sendTest(context, { name }) {
  try {
    await sendJson("POST", context.paths.testChannel(name));
    toast("The test notification was delivered.");
  } finally {
    await context.refresh();
  }
}

/**
 * @param {DomainContext} context
 * @param {Channel} channel
 */
function confirmDelete(context, { name }) {
  const question = {
    title: `Delete the channel ${name}?`,
    consequence: "Its undelivered notifications are discarded.",
    submitLabel: "Delete it",
  };
  openConfirmDialog(question, async () => {
    await sendJson("DELETE", itemPath(context.paths.channels, name));
    await context.refresh();
  });
}

/**
 * @param {Channel} channel
 * @param {string} zone
 */
function statusCell(channel, zone) {
  if (!channel.last_error) return badge("No error", "success");
  const when = relativeTime(channel.last_error_at, zone);
  return [badge("Failing", "error"), h("small", "block", channel.last_error, ", ", when)];
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {Channel[]} */
  const channels = await listAll(context.paths.channels);
  /** @param {Channel} channel */
  const actionsCell = (channel) => [
    button("Test", () => sendTest(context, channel), "small"),
    button("Edit", () => openChannelDialog(context, channels, channel), "small"),
    button("Delete", () => confirmDelete(context, channel), "small quiet"),
  ];
  /** @type {Column<Channel>[]} */
  const columns = [
    ["Channel", ({ name, kind }) => [h("b", "", name), h("small", "block", KIND_NAMES[kind])]],
    ["To", destinationCell],
    ["Status", (channel) => statusCell(channel, context.domain.timezone)],
    ["", actionsCell],
  ];
  const hint = "Add email, Slack, Discord, ntfy or a webhook, then choose that channel in a rule.";
  return page(
    "Channels",
    "Where alerts are sent.",
    button("Add a channel", () => openChannelDialog(context, channels), "primary"),
    h("div", "card", table(columns, channels, emptyState("channels", "No channels yet", hint))),
  );
}
