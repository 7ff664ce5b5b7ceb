// A domain's members and invitations.

import { listAll, sendJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import {
  field,
  input,
  openConfirmDialog,
  openDialog,
  openFormDialog,
  select,
  showSecret,
} from "../lib/forms.js";
import { badge, button, card, emptyState, page, table } from "../lib/ui.js";

/** @typedef {{username: string, role: Role}} Member */
/**
 * @typedef {{id: string, name: string | null, role: Role, created_by: string, expires: string, link: string}}
 * Invitation
 */

/**
 * @typedef {object} LeftBehind
 * @property {string} domain
 * @property {ApiKey[]} restricted_keys
 * @property {ApiKey[]} keys_without_maker
 * @property {string[]} channels
 * @property {string[]} channels_without_maker
 */
/** @typedef {{left_behind?: LeftBehind[]} | null} Departure */

/** @type {[Role, string][]} */
export const ROLES = [
  ["viewer", "Viewer: sees everything, changes nothing"],
  ["responder", "Responder: also acknowledges alerts"],
  ["editor", "Editor: also manages things, readings and rules"],
  ["admin", "Admin: also members, keys, channels and settings"],
];

/** @param {DomainContext} context */
function invite(context) {
  const fields = [
    field("Role", select("role", ROLES)),
    field("For whom", input("name"), "Optional. Only admins see this."),
  ];
  openFormDialog("Invite someone", fields, "Create the link", async ({ role, name }) => {
    /** @type {Invitation} */
    const invitation = await sendJson("POST", `${context.api}/invitations`, {
      role,
      name: name || null,
    });
    showSecret(
      "Invitation link",
      invitation.link,
      "Send it to them yourself. It works once, within 7 days.",
    );
    await context.refresh();
  });
}

/**
 * Shows the keys and channels of someone who is no longer an admin, if the reply lists any.
 * @param {string} username
 * @param {Departure} reply
 */
export function showLeftBehind(username, reply) {
  const domains = reply?.left_behind;
  if (!domains) return;
  /** @param {ApiKey[]} keys */
  const names = (keys) => keys.map((key) => `${key.name ?? key.id} (${key.role})`);
  /** @param {string} text @param {string[]} items */
  const section = (text, items) =>
    items.length > 0 && [
      h("p", "", text),
      h(
        "ul",
        "",
        items.map((item) => h("li", "", item)),
      ),
    ];
  openDialog(`What ${username} leaves behind`, (close) => [
    domains.map((left) => [
      domains.length > 1 && h("h3", "", left.domain),
      section(
        "These keys have lost every right but writing readings. Revoke them or take them over under Keys.",
        names(left.restricted_keys),
      ),
      section(
        "These keys have no recorded maker, and keep their rights.",
        names(left.keys_without_maker),
      ),
      section(`${username} set these channels, which go on sending.`, left.channels),
      section(
        "These channels have no recorded maker, and go on sending.",
        left.channels_without_maker,
      ),
    ]),
    h("div", "actions", button("Done", close, "primary")),
  ]);
}

/** @param {DomainContext} context @param {Member} member */
function actions(context, { username, role }) {
  const [path, isMe] = [
    `${context.api}/memberships/${username}`,
    username === context.me?.username,
  ];
  const change = () =>
    openFormDialog(
      `The role of ${username}`,
      field("Role", select("role", ROLES, role)),
      "Save",
      async (values) => {
        /** @type {Departure} */
        const reply = await sendJson("PUT", path, values);
        await context.refresh(isMe);
        showLeftBehind(username, reply);
      },
    );
  const remove = async () => {
    /** @type {Departure} */
    const reply = await sendJson("DELETE", path);
    if (isMe) history.replaceState(null, "", "#/");
    await context.refresh(isMe);
    showLeftBehind(username, reply);
  };
  const consequence = `${isMe ? "Your" : "Their"} access to this domain ends. An admin's invitations become void, and their domain keys lose every right but writing readings.`;
  const [title, label] = isMe ? ["Leave this domain?", "Leave"] : [`Remove ${username}?`, "Remove"];
  return [
    context.can("admin") && button("Change role", change, "small"),
    (isMe || context.can("admin")) &&
      button(label, () => openConfirmDialog(title, consequence, label, remove), "small quiet"),
  ];
}

/** @param {DomainContext} context */
export async function view(context) {
  /** @type {[Member[], Invitation[] | false]} */
  const [members, invitations] = await Promise.all([
    listAll(`${context.api}/memberships`),
    context.can("admin") && listAll(`${context.api}/invitations`),
  ]);
  /** @type {import("../lib/ui.js").Column<Member>[]} */
  const columns = [
    [
      "Member",
      ({ username }) => [
        h("b", "", username),
        username === context.me?.username && h("span", "muted", " (you)"),
      ],
    ],
    ["Role", (member) => badge(member.role)],
    ["", (member) => actions(context, member)],
  ];
  /** @param {Invitation} invitation */
  const revoke = ({ id }) =>
    openConfirmDialog("Revoke this invitation?", "Its link stops working.", "Revoke it", () =>
      sendJson("DELETE", `${context.api}/invitations/${id}`).then(() => context.refresh()),
    );
  /** @type {import("../lib/ui.js").Column<Invitation>[]} */
  const open = [
    ["For", (invitation) => invitation.name ?? h("span", "muted", "Not named")],
    ["Role", (invitation) => badge(invitation.role)],
    ["By", (invitation) => invitation.created_by],
    ["Expires", (invitation) => relativeTime(invitation.expires, context.domain.timezone)],
    ["", (invitation) => button("Revoke", () => revoke(invitation), "small quiet")],
  ];
  return page(
    "Members",
    "Who can see this domain.",
    context.can("admin") && button("Invite someone", () => invite(context), "primary"),
    h(
      "div",
      "card",
      table(
        columns,
        members,
        emptyState("members", "No members", "Only operators can see this domain."),
      ),
    ),
    invitations &&
      card(
        "Open invitations",
        null,
        table(
          open,
          invitations,
          emptyState("channels", "None are open", "An invitation is a link that works once."),
        ),
      ),
  );
}
