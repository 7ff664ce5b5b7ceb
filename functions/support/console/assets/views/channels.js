// Where a domain's notices go.

import { all, call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import {
  ask,
  checkboxes,
  checked,
  confirm,
  field,
  input,
  NAME,
  NAME_HINT,
  select,
  showOnce,
} from "../lib/forms.js";
import { badge, button, empty, page, table, toast } from "../lib/ui.js";

/** @type {Values} */
const KINDS = {
  email: "Email",
  slack: "Slack",
  discord: "Discord",
  ntfy: "ntfy",
  webhook: "Signed webhook",
};

/** @param {Site} site @param {Channel[]} channels @param {Channel} [old] */
async function edit(site, channels, old) {
  /** @type {{username: string}[]} */
  const members = await all(`${site.api}/memberships`);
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
    !old && field("Name", input("name", "", { ...NAME, placeholder: "ops" }), NAME_HINT),
    field("Kind", kind),
    address,
    people,
  ];
  ask(old ? `Edit ${old.name}` : "Add a channel", fields, "Save", async (values) => {
    if (channels.some(({ name }) => name === values.name))
      throw new Error("A channel has this name already.");
    const target = url.disabled ? { to: checked(values, "to ") } : { url: values.url };
    /** @type {Channel} */
    const saved = await call("PUT", `${site.api}/channels/${old?.name ?? values.name}`, {
      kind: values.kind,
      ...target,
    });
    if (saved.secret)
      showOnce(
        "Signing secret",
        saved.secret,
        "Your receiver verifies each delivery with it, as Standard Webhooks describes.",
      );
    for (const warning of saved.warnings ?? []) toast(warning, true);
    await site.refresh();
  });
}

/** @param {Site} site */
export async function view(site) {
  const path = `${site.api}/channels`;
  /** @type {Channel[]} */
  const channels = await all(path);
  /** @param {Channel} channel */
  const test = ({ name }) =>
    call("POST", `${path}/${name}/test`)
      .then(() => toast("The test was delivered."))
      .finally(() => site.refresh());
  /** @param {Channel} channel */
  const remove = ({ name }) =>
    confirm(
      `Delete the channel ${name}?`,
      "Notices that are still waiting for it go too.",
      "Delete it",
      () => call("DELETE", `${path}/${name}`).then(() => site.refresh()),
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
              badge("Failing", "bad"),
              h("small", "block", last_error, ", ", ago(last_error_at, site.domain.timezone)),
            ]
          : badge("No error", "good"),
    ],
    [
      "",
      (channel) => [
        button("Test", () => test(channel), "small"),
        button("Edit", () => edit(site, channels, channel), "small"),
        button("Delete", () => remove(channel), "small quiet"),
      ],
    ],
  ];
  return page(
    "Channels",
    "Where alerts are sent.",
    button("Add a channel", () => edit(site, channels), "primary"),
    h(
      "div",
      "card",
      table(
        columns,
        channels,
        empty(
          "channels",
          "No channels yet",
          "Add email, Slack, Discord, ntfy or a webhook, and name it in a rule.",
        ),
      ),
    ),
  );
}
