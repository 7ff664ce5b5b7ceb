// The banner of a restored domain whose things send no notices yet.

import { listAll, sendJson } from "../lib/api.js";
import { button, notice } from "../lib/ui.js";

const MAX_NAMED = 5;

/**
 * Null if no thing is paused.
 * @param {DomainContext} context
 * @param {string} [only] The one thing that the page is about.
 */
async function pausedBanner(context, only) {
  /** @type {{thing: string}[]} */
  const paused = await listAll(`${context.api}/notices/paused`);
  const names = paused.map(({ thing }) => thing).filter((thing) => !only || thing === only);
  if (!names.length) return null;
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
  const text =
    "Notices are paused. This domain was restored from a backup, and these things raise no alerts and send no " +
    `notices until they report: ${names.slice(0, MAX_NAMED).join(", ")}${more}.`;
  const resume = () =>
    sendJson("POST", `${context.api}/notices/resume`).then(() => context.refresh());
  const action = context.can("admin")
    ? button("Resume all notices", resume, "small")
    : " An admin can resume them.";
  return notice([text, action], "warning");
}

/**
 * The page, with the banner under its heading.
 * @param {Promise<Child>} view
 * @param {DomainContext} context
 * @param {string} [only] The one thing that the page is about.
 */
export async function withPausedBanner(view, context, only) {
  const [page, banner] = await Promise.all([view, pausedBanner(context, only)]);
  if (banner && page instanceof Element) page.querySelector(".page-head")?.after(banner);
  return page;
}
