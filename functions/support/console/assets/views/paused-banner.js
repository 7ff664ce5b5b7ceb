// The banner of a restored domain whose things send no notices yet.

import { all, call } from "../lib/api.js";
import { button, notice } from "../lib/ui.js";

const MAX_NAMED = 5;

/**
 * Null if no thing is paused.
 * @param {Site} site
 * @param {string} [only] The one thing that the page is about.
 */
async function pausedBanner(site, only) {
  /** @type {{thing: string}[]} */
  const paused = await all(`${site.api}/notices/paused`);
  const names = paused.map(({ thing }) => thing).filter((thing) => !only || thing === only);
  if (!names.length) return null;
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
  const text =
    "Notices are paused. This domain was restored from a backup, and these things raise no alerts and send no " +
    `notices until they report: ${names.slice(0, MAX_NAMED).join(", ")}${more}.`;
  const resume = () => call("POST", `${site.api}/notices/resume`).then(() => site.refresh());
  const action = site.can("admin")
    ? button("Resume all notices", resume, "small")
    : " An admin can resume them.";
  return notice([text, action], "warn");
}

/**
 * The page, with the banner under its heading.
 * @param {Promise<Child>} view
 * @param {Site} site
 * @param {string} [only] The one thing that the page is about.
 */
export async function withPausedBanner(view, site, only) {
  const [page, banner] = await Promise.all([view, pausedBanner(site, only)]);
  if (banner && page instanceof Element) page.querySelector(".page-head")?.after(banner);
  return page;
}
