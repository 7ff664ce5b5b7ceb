// The dialog that downloads the readings of a time range as one CSV file.

import { withQuery } from "../lib/api.js";
import { mergeCsvPages } from "../lib/csv.js";
import { openFormDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { fetchCsvPages, saveFile } from "../lib/downloads.js";
import { formatCount } from "../lib/format.js";
import { rangeFields, rangeFromParams, readRangeFields } from "../lib/time-range.js";
import { errorToast } from "../lib/ui.js";
import { comparedThings } from "./chart-selection.js";

/**
 * @param {DomainContext} context
 * @param {Thing} thing
 */
export function openDownloadDialog({ domain, paths }, thing) {
  const zone = domain.timezone;
  // The charts change the URL without rendering the view again, so the context's parameters are
  // stale.
  const params = new URLSearchParams(location.hash.split("?")[1]);
  const compared = comparedThings(params, thing);
  const things = [thing.thing, ...compared];
  const path = compared.length
    ? withQuery(paths.metrics, { things })
    : paths.thing(thing.thing).metrics;
  const nameSuffix = compared.length ? `-and-${compared.length}-more` : "";
  const description =
    `The file has every field of ${things.join(", ")}, with times in UTC. ` +
    "Clear From or To to leave that end of the range open.";
  const status = h("p", { class: "muted", role: "status" }, description);
  const fields = [rangeFields(rangeFromParams(params, zone), zone, { required: false }), status];

  const dialog = openFormDialog("Download CSV", fields, "Download", async (values) => {
    const query = { ...readRangeFields(values, zone), format: "csv", limit: 10_000 };
    const pages = [];
    for await (const { csv, warnings } of fetchCsvPages(withQuery(path, query))) {
      if (!dialog.open) return;
      pages.push(csv);
      for (const warning of warnings) errorToast(warning);
      setChildren(status, `${formatCount(pages.length, "page")} of up to 10,000 readings so far…`);
    }
    saveFile(mergeCsvPages(pages), `${domain.domain}-${thing.thing}${nameSuffix}.csv`);
  });
}
