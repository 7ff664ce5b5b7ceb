// The banner that a restored domain shows while the notifications of some things are paused.

import { listAll, sendJson } from "../lib/api.js";
import { button, notice } from "../lib/ui.js";

const MAX_THINGS_NAMED = 5;

/**
 * Returns the banner, or null if no thing is paused.
 * @param {DomainContext} context
 * @param {string} [onlyThing] Ignores all other things.
 */
async function pausedBanner(context, onlyThing) {
  /** @type {{thing: string}[]} */
  const paused = await listAll(context.paths.pausedNotices);
  const names = paused
    .map(({ thing }) => thing)
    .filter((thing) => !onlyThing || thing === onlyThing);
  if (!names.length) return null;
  const named = names.slice(0, MAX_THINGS_NAMED).join(", ");
  const more =
    names.length > MAX_THINGS_NAMED ? ` and ${names.length - MAX_THINGS_NAMED} more` : "";
  const text =
    "Notifications are paused. This domain was restored from a backup, and these things raise no " +
    `alerts and send no notifications until they report: ${named}${more}.`;
  if (!context.can("admin"))
    return notice([text, " An admin can resume the notifications."], "warning");
  const resume = async () => {
    await sendJson("POST", context.paths.resumeNotices);
    await context.refresh();
  };
  return notice([text, button("Resume all notifications", resume, "small")], "warning");
}

/**
 * Returns the view, with the banner below its heading if any thing is paused.
 * @param {Promise<Child>} view
 * @param {DomainContext} context
 * @param {string} [onlyThing] Ignores all other things.
 */
export async function withPausedBanner(view, context, onlyThing) {
  const [page, banner] = await Promise.all([view, pausedBanner(context, onlyThing)]);
  if (banner && page instanceof Element) page.querySelector(".page-head")?.after(banner);
  return page;
}
