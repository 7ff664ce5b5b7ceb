// A domain's keys.

import { page } from "../lib/ui.js";
import { keyList } from "./key-list.js";

/** @param {DomainContext} context */
export async function view(context) {
  const subtitle = "For gateways, dashboards and scripts. Each thing also has its own keys.";
  const keys = await keyList(context, { path: context.paths.keys, noun: "key", hasRoles: true });
  return page("Keys", subtitle, null, keys);
}
