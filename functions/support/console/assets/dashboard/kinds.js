// The kinds of widget, as the console names and describes them.

/** @type {Record<WidgetKind, {name: string, description: string}>} */
export const KINDS = {
  value: { name: "Value", description: "One figure or a gauge, with its trend." },
  line: { name: "Line chart", description: "How readings change over time." },
  bar: { name: "Bar chart", description: "Amounts for each period or group." },
  table: { name: "Table", description: "A row for each thing, label or period." },
  status: { name: "Status", description: "Which things are well, silent or alerting." },
  map: { name: "Map", description: "Where things are, and where they have been." },
  alerts: { name: "Alerts", description: "The alerts that are firing." },
  control: { name: "Control", description: "A switch, a slider or a button for a device." },
  text: { name: "Note", description: "A text for the dashboard’s readers." },
};

/** @param {Widget} widget */
export const widgetTitle = ({ title, kind }) => title || (KINDS[kind]?.name ?? kind);

/** @param {Dashboard} dashboard */
export const dashboardTitle = ({ title, name }) => title || name;

/** @param {Widget} widget */
export const showsLatest = ({ kind, fn, queries }) =>
  kind !== "line" && kind !== "bar" && !fn && !queries;

/**
 * Whether the range changes what a widget shows.
 * @param {Widget} widget
 */
export const usesRange = (widget) =>
  !showsLatest(widget) || widget.kind === "value" || Boolean(widget.tracks);
