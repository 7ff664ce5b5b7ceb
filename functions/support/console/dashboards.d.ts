// The types of dashboards, their widgets, and the widgets' replies. This file is not served.

interface Dashboard {
  name: string;
  title?: string;
  range?: string;
  variables?: string[];
  constants?: Record<string, { from: string; value: number }[]>;
  widgets: Widget[];
}

type WidgetKind =
  | "value"
  | "status"
  | "line"
  | "bar"
  | "table"
  | "map"
  | "alerts"
  | "text"
  | "control";

/** Selects things and fields, and says how to aggregate them. */
interface WidgetQuery {
  things?: string[];
  except?: string[];
  labels?: StringMap;
  fields?: string[];
  fn?: string;
  every?: string;
  by?: string;
  offset?: string;
  during?: string[];
  top?: number;
  bottom?: number;
  threshold?: number;
  fill?: string;
  interpolation?: string;
  hold?: string;
  counter?: string;
  max_rate?: number;
  ignore_variables?: boolean;
}

/** The definition of one tile of a dashboard. */
interface Widget extends WidgetQuery {
  id: string;
  kind: WidgetKind;
  title?: string;
  layout?: WidgetLayout;
  range?: string;
  queries?: Record<string, WidgetQuery>;
  formula?: string;
  columns?: FormulaColumn[];
  unit?: string;
  decimals?: number;
  limits?: WidgetLimit[];
  gauge?: { min: number; max: number };
  stacked?: boolean;
  totals?: boolean;
  text?: string;
  position?: { latitude: string; longitude: string };
  tracks?: boolean;
  control?: WidgetControl;
}

/** A rectangle on a grid of 12 columns. */
interface WidgetLayout {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface FormulaColumn {
  title: string;
  formula: string;
  unit?: string;
  decimals?: number;
}

type LimitColor = "red" | "amber" | "green" | "blue";

/** A bound on values. It has either `above` or `below`. */
interface WidgetLimit {
  above?: number;
  below?: number;
  color?: LimitColor;
  label?: string;
}

/** An input that changes one property of a thing's desired state. */
interface WidgetControl {
  input: "switch" | "slider" | "button";
  state: string;
  on?: unknown;
  off?: unknown;
  min?: number;
  max?: number;
  step?: number;
  timeout?: string;
}

/** All that is needed to draw a widget. The type of the items depends on the widget's kind. */
interface WidgetReply<Item = unknown> {
  items: Item[];
  warnings?: string[];
  from?: string;
  to?: string;
  timezone: string;
  every?: string;
  by?: string;
  columns?: ReplyColumn[];
  things?: Record<string, { name?: string | null }>;
  totals?: JsonObject;
  trend?: { timestamp: string; value: unknown }[];
  latest_at?: string | null;
  alerts?: AlertPeriod[];
  without_position?: number;
  /** Whether a map has too many things for each to be checked for silence. */
  statuses_omitted?: boolean;
  can_control?: boolean;
}

/** Describes the values that the items have under one key. */
interface ReplyColumn {
  key: string;
  name?: string | null;
  field?: string | null;
  fn?: string | null;
  unit?: string | null;
  /** Each group's unit, in place of `unit`, if the groups differ. */
  units?: StringMap;
  /** How long a latest value stands for the present. */
  hold?: string | null;
  decimals?: number | null;
}

/** The figures of one group in one bucket of time, by the columns' keys. */
type AggregateItem = JsonObject & {
  timestamp?: string;
  thing?: string;
  label?: string | null;
  labels?: Record<string, string | null>;
};

/** A time in which a rule fired. `to` is null while it still fires. */
interface AlertPeriod {
  thing?: string;
  rule: string;
  field?: string | null;
  from: string;
  to?: string | null;
}

type ThingStatus = "alert" | "stale" | "never" | "disabled" | "ok";

interface StatusItem extends LatestValues {
  status: ThingStatus;
  alerts?: { rule: string; condition: string; since: string; field?: string | null }[];
}

type AlertItem = Pick<Alert, "id" | "thing" | "condition" | "field" | "since"> & {
  acked_at?: string | null;
};

interface MapItem extends Partial<StatusItem> {
  thing: string;
  position: { latitude: number; longitude: number; timestamp?: string | null };
  track?: [latitude: number, longitude: number][];
}

type ControlState = "confirmed" | "pending" | "failed" | "unknown";

interface ControlItem {
  thing: string;
  desired?: unknown;
  reported?: unknown;
  state: ControlState;
}

/** What the page around a widget does for it. */
interface WidgetHost {
  /** The URL of a thing's page, or null where the reader cannot open one. */
  thingHref(thing: string): string | null;
  /** Merges `patch`, such as `{"pump": true}`, into a desired state. It is null on a shared page. */
  setDesired: ((thing: string, patch: JsonObject) => Promise<unknown>) | null;
  /** Fetches this widget's reply again, and calls `update` with it. */
  refresh(): unknown;
}

/** The body of a tile. */
interface WidgetView<Item = unknown> {
  element: HTMLElement;
  update(reply: WidgetReply<Item>): void;
  destroy?(): void;
}
