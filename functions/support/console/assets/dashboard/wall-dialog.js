// Offers the two ways to put a dashboard on a wall: with this sign-in, or with a link of its own.

import { sendJson } from "../lib/api.js";
import { openDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { formatDateTime } from "../lib/format.js";
import { button, copyable, notice } from "../lib/ui.js";
import { addressWith } from "./filters.js";

/** @typedef {import("./live.js").LiveDashboard} LiveDashboard */

/**
 * Makes a share link that opens as a wall screen, with the present range and variables.
 * @param {DomainContext} context
 * @param {LiveDashboard} live
 */
async function screenLink(context, live) {
  /** @type {{url: string, expires?: string | null}} */
  const { url, expires } = await sendJson("POST", context.paths.shares(live.dashboard.name), {
    name: "Wall screen",
  });
  const until = expires ? formatDateTime(expires, context.domain.timezone) : "you revoke it";
  return [
    h("p", "", `Open this link on the screen. It works until ${until}, and is listed under Share.`),
    copyable(addressWith({ wall: true }, url), "Link for the screen"),
    notice("Copy it now. It will not be shown again.", "warning"),
  ];
}

/**
 * @param {DomainContext} context
 * @param {LiveDashboard} live
 */
export function openWallDialog(context, live) {
  const expires = context.me?.token.expires;
  const end = expires ? ` It ends on ${formatDateTime(expires, context.domain.timezone)}.` : "";
  const ownLink = h(
    "div",
    { class: "stack", role: "status" },
    h(
      "p",
      "",
      "A screen that is left alone is safer with a link of its own. The link needs no sign-in. ",
      "It shows this dashboard for all its things, and can change nothing.",
      !context.can("admin") && " An admin can make one.",
    ),
  );
  const makeLink = button("Make a link for a screen", async () => {
    setChildren(ownLink, await screenLink(context, live));
    makeLink.remove();
    ownLink.querySelector("button")?.focus();
  });
  openDialog("Wall screen", (close) => {
    const enter = () => {
      close();
      live.wall.enter();
    };
    return [
      h("p", "", `Full screen uses your sign-in, so anyone at this screen can act as you.${end}`),
      ownLink,
      h(
        "div",
        "actions",
        button("Close", close, "quiet"),
        context.can("admin") && makeLink,
        button("Full screen", enter, "primary"),
      ),
    ];
  });
}
