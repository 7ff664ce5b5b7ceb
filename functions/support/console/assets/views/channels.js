// Where a domain's notices go.

import { listAll, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import {
  checkboxes,
  checkedNames,
  field,
  input,
  NAME_HINT,
  NAME_PROPS,
  openConfirmDialog,
  openFormDialog,
  select,
  showSecret,
} from "../lib/forms.js";
import { badge, button, emptyState, page, table, toast } from "../lib/ui.js";

/** @type {StringMap} */
const KINDS = {
  email: "Email",
  slack: "Slack",
  discord: "Discord",
  ntfy: "ntfy",
  webhook: "Signed webhook",
};

/** @param {DomainContext} context @param {Channel[]} channels @param {Channel} [old] */
async function edit(context, channels, old) {
  /** @type {{username: string}[]} */
  const members = await listAll(`${context.api}/memberships`);
  const kind = select("kind", Object.entries(KINDS), old?.kind ?? "slack", { onchange: adapt });
  const url = input("url", old?.url, { type: "url", required: true, placeholder: "https://" });
  const address = field("URL", url, "The incoming webhook, or for ntfy the topic.");
  const people = checkboxes(
    "Members",
    "to ",
    members.map(({ username }) => username),
    old?.to ?? [],
    "The domain has no members.",
  );
  function adapt() {
    url.disabled = address.hidden = kind.value === "email";
    people.hidden = !url.disabled;
  }
  adapt();
  const fields = [
    !old && field("Name", input("name", "", { ...NAME_PROPS, placeholder: "ops" }), NAME_HINT),
    field("Kind", kind),
    address,
    people,
  ];
  openFormDialog(old ? `Edit ${old.name}` : "Add a channel", fields, "Save", async (values) => {
    if (channels.some(({ name }) => name === values.name))
      throw new Error("A channel has this name already.");
    const target = url.disabled ? { to: checkedNames(values, "to ") } : { url: values.url };
    /** @type {Channel} */
    const saved = await sendJson("PUT", `${context.api}/channels/${old?.name ?? values.name}`, {
      kind: values.kind,
      ...target,
    });
    if (saved.secret)
      showSecret(
        "Signing secret",
        saved.secret,
        "Your receiver verifies each delivery with it, as Standard Webhooks describes.",
      );
    for (const warning of saved.warnings ?? []) toast(warning, true);
    await context.refresh();
  });
}

/** @param {DomainContext} context */
export async function view(context) {
  const path = `${context.api}/channels`;
  /** @type {Channel[]} */
  const channels = await listAll(path);
  /** @param {Channel} channel */
  const test = ({ name }) =>
    sendJson("POST", `${path}/${name}/test`)
      .then(() => toast("The test was delivered."))
      .finally(() => context.refresh());
  /** @param {Channel} channel */
  const remove = ({ name }) =>
    openConfirmDialog(
      `Delete the channel ${name}?`,
      "Notices that are still waiting for it go too.",
      "Delete it",
      () => sendJson("DELETE", `${path}/${name}`).then(() => context.refresh()),
    );
  /** @type {import("../lib/ui.js").Column<Channel>[]} */
  const columns = [
    ["Channel", (channel) => [h("b", "", channel.name), h("small", "block", KINDS[channel.kind])]],
    ["To", ({ url, to }) => (url ? new URL(url).host : to?.join(", "))],
    [
      "Status",
      ({ last_error, last_error_at }) =>
        last_error
          ? [
              badge("Failing", "error"),
              h(
                "small",
                "block",
                last_error,
                ", ",
                relativeTime(last_error_at, context.domain.timezone),
              ),
            ]
          : badge("No error", "success"),
    ],
    [
      "",
      (channel) => [
        button("Test", () => test(channel), "small"),
        button("Edit", () => edit(context, channels, channel), "small"),
        button("Delete", () => remove(channel), "small quiet"),
      ],
    ],
  ];
  return page(
    "Channels",
    "Where alerts are sent.",
    button("Add a channel", () => edit(context, channels), "primary"),
    h(
      "div",
      "card",
      table(
        columns,
        channels,
        emptyState(
          "channels",
          "No channels yet",
          "Add email, Slack, Discord, ntfy or a webhook, and name it in a rule.",
        ),
      ),
    ),
  );
}
