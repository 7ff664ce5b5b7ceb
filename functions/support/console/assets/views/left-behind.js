// The dialog that lists the keys and channels of someone who is no longer an admin.

import { openDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { button } from "../lib/ui.js";

/** @param {ApiKey} key */
const describeKey = (key) => `${key.name ?? key.id} (${key.role})`;

/**
 * @param {string} introduction
 * @param {string[]} items
 */
function listSection(introduction, items) {
  if (!items.length) return null;
  const listItems = items.map((item) => h("li", "", item));
  return [h("p", "", introduction), h("ul", "", listItems)];
}

/**
 * @param {string} username
 * @param {LeftBehind} leftBehind
 */
function domainSections(username, leftBehind) {
  return [
    listSection(
      "These keys have lost every right except writing readings. " +
        "Revoke them or take them over on the Keys page.",
      leftBehind.restricted_keys.map(describeKey),
    ),
    listSection(
      "The share links that they made for these dashboards are paused. " +
        "Revoke them or take them over with the dashboard's Share button.",
      leftBehind.dashboards_with_paused_links ?? [],
    ),
    listSection(
      "These keys have no recorded creator, and keep their rights.",
      leftBehind.keys_without_maker.map(describeKey),
    ),
    listSection(
      `${username} set up these channels, which keep sending notifications.`,
      leftBehind.channels,
    ),
    listSection(
      "These channels have no recorded creator, and keep sending notifications.",
      leftBehind.channels_without_maker,
    ),
  ];
}

/**
 * Opens the dialog if the reply lists any keys or channels.
 * @param {string} username
 * @param {RemovalReply} reply
 */
export function showLeftBehind(username, reply) {
  const domains = reply?.left_behind;
  if (!domains) return;
  openDialog(`What ${username} leaves behind`, (close) => [
    domains.map((leftBehind) => [
      domains.length > 1 && h("h3", "", leftBehind.domain),
      domainSections(username, leftBehind),
    ]),
    h("div", "actions", button("Done", close, "primary")),
  ]);
}
