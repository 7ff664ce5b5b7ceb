// The dialog that uploads a CSV file. A dry run first shows how the server parses the file.

import { withQuery } from "../lib/api.js";
import { openDialog } from "../lib/dialogs.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { field, form, input, select } from "../lib/forms.js";
import { button, errorMessage, loading, notice, toast } from "../lib/ui.js";
import { gzipFile, uploadParts } from "../lib/upload-parts.js";
import { checkAgainstStored, countReadings, uploadPreview } from "./upload-preview.js";

/**
 * The controls for the parsing options. Each is named after its query parameter.
 * @param {string} domainZone
 */
function optionControls(domainZone) {
  return {
    encoding: select("encoding", [
      ["", "UTF-8"],
      ["windows-1252", "Western (Windows-1252)"],
      ["windows-1250", "Central European (Windows-1250)"],
      ["windows-1251", "Cyrillic (Windows-1251)"],
      ["windows-1253", "Greek (Windows-1253)"],
      ["windows-1254", "Turkish (Windows-1254)"],
      ["windows-1257", "Baltic (Windows-1257)"],
      ["shift_jis", "Japanese (Shift JIS)"],
      ["gbk", "Chinese (GBK)"],
      ["utf-16le", "UTF-16"],
    ]),
    zone: input("tz", "", { placeholder: domainZone }),
    dateOrder: select("date_order", [
      ["", "Automatic"],
      ["dmy", "Day first"],
      ["mdy", "Month first"],
      ["ymd", "Year first"],
    ]),
    decimalMark: select("decimal", [
      ["", "Automatic"],
      ["point", "Point: 1.5"],
      ["comma", "Comma: 1,5"],
    ]),
    timeColumn: input("time_field", "", { placeholder: "Automatic" }),
    thingColumn: input("thing_field", "", { placeholder: "Automatic" }),
    duplicates: select("duplicates", [
      ["refuse", "Stop if values differ"],
      ["last", "Keep the last value"],
    ]),
    missing: input("missing", "", { placeholder: "Such as -9999" }),
    keep: input("keep", ""),
  };
}

/** The upload dialog. Each change of the file or of an option starts a new dry run. */
class UploadDialog {
  fileInput = input("file", null, { type: "file", accept: ".csv,.tsv,.txt,.dat", required: true });
  output = h("div", { class: "stack", "aria-live": "polite" });
  currentDryRun = new AbortController();
  /**
   * The upload that the preview shows, or null if there is no valid preview.
   * @type {{path: string, gzipped: Blob, readings: number} | null}
   */
  previewed = null;

  /**
   * @param {DomainContext} context
   * @param {string} [thing]
   */
  constructor(context, thing) {
    this.context = context;
    this.thing = thing;
    this.options = optionControls(context.domain.timezone);
    const title = thing ? `Upload CSV to ${thing}` : "Upload CSV";
    this.dialog = openDialog(title, (close) => this.uploadForm(close), "wide");
  }

  /** @param {() => void} close */
  uploadForm(close) {
    const { options, thing } = this;
    const fileHint = thing
      ? "Nothing is stored until you have checked the preview."
      : "The file needs a column “thing” or “device_id”. Otherwise, upload it from a thing's page.";
    const optionFields = [
      field("Encoding", options.encoding),
      field("Time zone", options.zone),
      field("Date order", options.dateOrder),
      field("Decimal mark", options.decimalMark),
      field("Time column", options.timeColumn),
      !thing && field("Thing column", options.thingColumn),
      field("Duplicates of a time", options.duplicates),
      field("Missing values", options.missing),
      field("Suspect values to keep", options.keep),
    ];
    const fields = h(
      "div",
      { class: "stack", onchange: () => this.preview() },
      field("File", this.fileInput, fileHint),
      h("div", "columns narrow", optionFields),
    );
    const otherButtons = button("Cancel", close);
    return form([fields, this.output], "Store the readings", () => this.store(), { otherButtons });
  }

  /** The path to post to, with the chosen options as its query. */
  uploadPath() {
    const { missing, keep, ...singleValued } = this.options;
    /** @type {QueryParams} */
    const params = { partial: true };
    for (const { name, value } of Object.values(singleValued)) params[name] = value;
    for (const { name, value } of [missing, keep]) params[name] = value.split(/\s+/);
    const { paths } = this.context;
    return withQuery(this.thing ? paths.thing(this.thing).metrics : paths.metrics, params);
  }

  /** Shows a dry run of the chosen file, and discards any earlier dry run. */
  async preview() {
    this.currentDryRun.abort();
    this.currentDryRun = new AbortController();
    const { signal } = this.currentDryRun;
    const file = this.fileInput.files?.[0];
    this.previewed = null;
    setChildren(this.output, file && loading());
    if (!file) return;
    const path = this.uploadPath();
    try {
      const gzipped = await gzipFile(file);
      const parts = [];
      for await (const part of uploadParts(withQuery(path, { dry_run: true }), gzipped)) {
        if (signal.aborted) return;
        parts.push(part);
      }
      if (this.options.duplicates.value === "refuse") {
        await checkAgainstStored(this.context, this.thing, parts);
      }
      if (signal.aborted) return;
      setChildren(this.output, uploadPreview(parts, this.context.domain.timezone));
      this.previewed = { path, gzipped, readings: countReadings(parts) };
    } catch (error) {
      if (!signal.aborted) setChildren(this.output, notice(errorMessage(error), "error"));
    }
  }

  /** Stores the previewed upload. Closing the dialog stops the upload after the current part. */
  async store() {
    if (!this.previewed?.readings) {
      throw new Error("There is nothing to store until the preview shows readings.");
    }
    const { path, gzipped, readings } = this.previewed;
    const progress = h("progress", { max: readings, value: 0, "aria-label": "Stored" });
    this.output.append(progress);
    let stored = 0;
    try {
      for await (const part of uploadParts(path, gzipped)) {
        stored += part.stored;
        progress.value = stored;
        if (!this.dialog.open) break;
      }
    } catch (error) {
      progress.remove();
      throw new Error(
        `${errorMessage(error)} (${formatCount(stored, "reading")} stored so far. ` +
          "Uploading the file again adds no duplicates.)",
      );
    }
    toast(`Stored ${formatCount(stored, "reading")}.`);
    this.dialog.close();
    await this.context.refresh();
  }
}

/**
 * @param {DomainContext} context
 * @param {string} [thing] The thing to upload to. If omitted, a column names each row's thing.
 */
export const openUploadDialog = (context, thing) => new UploadDialog(context, thing);
