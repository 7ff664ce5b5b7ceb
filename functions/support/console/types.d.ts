// The types that the modules' JSDoc refers to, most of them API replies. This file is not served.

type Role = "viewer" | "responder" | "editor" | "admin";
/** The content of an element. Arrays are flattened, and false, null and undefined are skipped. */
type Child = Node | string | number | false | null | undefined | Child[];
type QueryParams = Record<string, string | number | boolean | string[] | null | undefined>;
type StringMap = Record<string, string>;
type JsonObject = Record<string, unknown>;

/** One page of an API list. `next` is the cursor of the following page. */
interface Page<T> {
  items: T[];
  next: string | null;
  every?: string;
  warnings?: string[];
}

/** The things and times that a member, a key or a share link is limited to. `to` is exclusive. */
interface Scope {
  labels?: Record<string, string[]>;
  things?: string[];
  from?: string;
  to?: string;
}

/** The user or key that the current token belongs to. */
interface Caller {
  kind: string;
  username?: string;
  operator: boolean;
  role?: Role;
  scope?: Scope;
  token: { name: string | null; expires?: string | null };
}

interface Domain {
  domain: string;
  name: string | null;
  timezone: string;
  retention: string | null;
  auto_create_things: boolean;
  earliest: string;
  max_future: string;
  max_per_minute: number;
  max_units_per_minute: number;
  suspended: boolean;
  brand?: Brand;
}

/** `color` has the form `#rrggbb`, and `logo` is the path of an image. */
interface Brand {
  name?: string;
  color?: string;
  logo?: string;
}

/** A dashboard's share link, without its secret. */
interface ShareLink {
  id: string;
  name: string | null;
  scope?: Scope | null;
  created: string;
  expires: string | null;
  created_by?: string;
  restricted?: boolean;
}

interface User {
  username: string;
  name: string | null;
  email: string | null;
  operator: boolean;
  joined: string | null;
}

interface Thing {
  thing: string;
  name: string | null;
  labels: StringMap;
  units: StringMap;
  attributes: JsonObject;
  location: { lat: number; lon: number } | null;
  retention: string | null;
  disabled: boolean;
  fields?: Record<string, FieldSettings>;
  corrections?: Correction[];
  aliases?: string[];
}

/** A field's settings. Things and profiles keep `unit` apart, in their `units`. */
interface FieldSettings {
  unit?: string;
  name?: string;
  decimals?: number;
  order?: number;
  hidden?: boolean;
  counter?: string;
  max_rate?: number;
  interpolation?: string;
  hold?: string;
  expression?: string;
}

/** A thing's effective settings, with those of its profiles merged in. */
interface ThingFields {
  thing: string;
  name: string | null;
  fields: Record<string, FieldSettings>;
  warnings?: string[];
}

/** What all tabs of a thing's page show. */
interface ThingPage {
  thing: Thing;
  latest: LatestValues;
  thingFields: ThingFields;
}

/** Units and field settings for every thing that has the labels. */
interface FieldProfile {
  name: string;
  labels: StringMap;
  units: StringMap;
  fields: Record<string, FieldSettings>;
  warnings?: string[];
}

/** A calibration, which has `from`, or a meter replacement, which has `at`. */
interface Correction {
  field: string;
  from?: string;
  scale?: number;
  offset?: number;
  at?: string;
  old?: number;
  new?: number;
  note?: string;
}

/** One side of a transfer. The names are null if the caller cannot see that domain. */
interface TransferPlace {
  domain: string | null;
  thing: string | null;
}

/** The job that absorbs, renames or moves a thing. */
interface Transfer {
  kind: "absorb" | "rename" | "move";
  state: "running" | "done" | "failed";
  source: TransferPlace;
  target: TransferPlace;
  copied: number;
  detail?: string | null;
  revoked_keys: { id: string; name: string | null }[];
}

/** The most recent value of each of a thing's fields. */
interface LatestValues {
  thing: string;
  last_seen: string | null;
  fields: Record<string, { value: unknown; timestamp: string }>;
}

interface Alert {
  id: string;
  domain: string;
  rule: string;
  thing: string;
  state: "firing" | "resolved";
  condition: string;
  field: string | null;
  since: string;
  value: unknown;
  resolved_at: string | null;
  reason: string | null;
  acked_by: string | null;
  note: string | null;
  note_by: string | null;
  late: boolean;
  escalations?: { at: string; after: string }[];
}

interface EscalationStep {
  after: string;
  channels: string[];
}

interface Snooze {
  thing: string;
  until: string;
  note: string | null;
  snoozed_by: string;
}

interface RulePreview {
  things: number;
  count: number;
  alerts: { thing: string; fired_at: string; resolved_at: string | null; value: unknown }[];
  warnings?: string[];
}

interface RuleWindow {
  days?: string[];
  from?: string;
  to?: string;
}

interface Rule {
  name: string;
  field?: string;
  above?: unknown;
  below?: unknown;
  outside?: unknown[];
  equals?: unknown;
  silent_for?: string;
  during?: RuleWindow[];
  unless?: { field: string; equals: unknown; grace?: string; at_most?: string };
  resolve_after?: string;
  clear_at?: unknown;
  for?: string;
  clear_for?: string;
  repeat_every?: string;
  things: string[];
  labels: StringMap;
  channels: string[];
  escalate?: EscalationStep[];
  warnings?: string[];
}

interface Channel {
  name: string;
  kind: string;
  url?: string;
  to?: string[];
  roles?: Role[];
  headers?: StringMap;
  last_error: string | null;
  last_error_at: string | null;
  secret?: string;
  warnings?: string[];
}

/** A key of a domain or a thing, or a token of a user. */
interface ApiKey {
  id: string;
  name: string | null;
  role?: string;
  scope?: Scope;
  created: string;
  created_by?: string;
  restricted?: boolean;
  expires: string | null;
}

interface AuditEntry {
  timestamp: string;
  actor: string;
  key_name?: string;
  action: string;
  target: string;
  changes?: Record<string, { from: unknown; to: unknown }>;
  reason?: string;
}

/** What a domain has used in one month. */
interface Usage {
  domain: string;
  name: string | null;
  month: string;
  things: number | null;
  reporting_things: number;
  readings: number;
  bytes_stored: number;
  notices: number;
  cost_usd: number;
  readings_cost_usd: number;
  storage_cost_usd: number;
  counted_until: string;
  complete: boolean;
  deleted_at: string | null;
  cost_note: string;
}

type UsageFigure =
  | "things"
  | "reporting_things"
  | "readings"
  | "bytes_stored"
  | "notices"
  | "cost_usd";

/** The reply to a write of readings. */
interface WriteResult {
  stored: number;
  rejected?: number;
  errors?: { line?: number; field?: string; detail: string }[];
  warnings?: string[];
  next_skip?: number;
  preview?: UploadPreview;
}

/** How the server parsed the body of a dry run. */
interface UploadPreview {
  readings: number;
  format: string | null;
  time: string | null;
  earliest: string | null;
  latest: string | null;
  first: PreviewRow[];
}

interface PreviewRow {
  timestamp: string | null;
  thing: string | null;
  fields: JsonObject;
}

interface Member {
  domain: string;
  username: string;
  role: Role;
  scope?: Scope;
}

interface Invitation {
  id: string;
  name: string | null;
  role: Role;
  scope?: Scope;
  created_by: string;
  expires: string;
  link: string;
}

/** The keys and channels that a former admin may have created in one domain. */
interface LeftBehind {
  domain: string;
  restricted_keys: ApiKey[];
  dashboards_with_paused_links?: string[];
  keys_without_maker: ApiKey[];
  channels: string[];
  channels_without_maker: string[];
}

/** The reply to removing a member, changing a member's role or deleting a user. */
type RemovalReply = { left_behind?: LeftBehind[] } | null;

type DomainPaths = ReturnType<typeof import("./assets/lib/paths.js").domainPaths>;
type ThingPaths = ReturnType<typeof import("./assets/lib/paths.js").thingPaths>;

/**
 * A column's heading, and the function that renders its cells. A column of buttons has no heading.
 */
type Column<T> = [heading: string, renderCell: (item: T) => Child];

/** What the router passes to every view. */
interface ViewContext {
  me: Caller | null;
  domains: Domain[];
  /** The segments of the URL's path after the view's own name. */
  segments: string[];
  params: URLSearchParams;
  /** Aborts when the user leaves the view, or the view is rendered again. */
  signal: AbortSignal;
  /**
   * Renders the view again. `reloadIdentity` first fetches the caller, their domains and their
   * roles.
   */
  refresh(options?: { reloadIdentity?: boolean }): Promise<void>;
}

/** What the router passes to the views of a domain. */
interface DomainContext extends ViewContext {
  domain: Domain;
  /** The domain's paths in the API. */
  paths: DomainPaths;
  /** The prefix of the domain's URLs in the console. */
  href: string;
  /** Whether the caller has at least this role in the domain, or in the other one that is named. */
  can(role: Role, domain?: string): boolean;
  /** The caller's scope. Null if the caller sees the whole domain. */
  scope: Scope | null;
  /** Whether the caller is an editor without a scope, and so may change what reaches all things. */
  canChangeDomain(): boolean;
  /** Whether the caller is an editor whose scope, if there is one, covers the present. */
  canChangeThings(): boolean;
}

/** A range of time, in milliseconds since 1970. `to` is exclusive. */
interface TimeRange {
  from: number;
  to: number;
}

/** The aggregates of one field over one bucket of time. */
interface ChartPoint {
  /** The start of the bucket. */
  time: number;
  /** The value that is drawn: the mean, or in a bar chart the counter's use. */
  mean: number;
  min: number;
  max: number;
  count: number;
}

/** One field of one thing, as a chart draws it. */
interface ChartSeries {
  name: string;
  settings: FieldSettings;
  /** An index into the palette, which the CSS classes `c0` to `c5` define. */
  colour: number;
  /** Each segment is drawn as one unbroken line. */
  segments: ChartPoint[][];
}

/** A field that some of several things have, with the settings on which those things agree. */
interface FieldChoice {
  field: string;
  label: string;
  settings: FieldSettings;
}

/** What the Analysis page is asked, as the parameters of its URL. An empty text is not set. */
interface Question {
  label: string[];
  /** `thing`, `all`, or one or more of `label:KEY`. */
  by: string[];
  field: string;
  fn: string;
  threshold: string;
  range: string;
  first: string;
  last: string;
  every: string;
  offset: string;
  days: string;
  start: string;
  end: string;
  top: string;
  bottom: string;
}

/** The results of one group of things. */
interface AnswerRow {
  /** The thing's display name, or the value of each label. */
  names: string[];
  thing?: string;
  settings: FieldSettings;
  /** A value for each of the answer's columns, or undefined where there is none. */
  values: unknown[];
}

/** The table that answers a `Question`. */
interface Answer {
  title: string;
  range: TimeRange;
  groupHeadings: string[];
  /** A heading for each period, and for the total if there is one. */
  columns: string[];
  rows: AnswerRow[];
  warnings: string[];
}

/** A parameter or a property, as the API reference lists it. */
interface PropertyRow {
  name: string;
  type: string;
  required?: boolean;
  description?: string;
}

/** The parts of the OpenAPI document that the API reference reads. */
interface OpenApiDocument {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  enum?: string[];
  items?: Schema;
  oneOf?: Schema[];
  allOf?: Schema[];
  required?: string[];
  properties?: Record<string, Schema>;
}

interface Operation {
  tags: string[];
  operationId: string;
  summary?: string;
  description?: string;
  parameters?: {
    name: string;
    in: string;
    required?: boolean;
    description?: string;
    schema?: Schema;
  }[];
  requestBody?: { content: Record<string, { schema?: Schema }> };
  responses: Record<string, { description: string; content?: Record<string, { schema?: Schema }> }>;
}

// These browser APIs are newer than the type checker's standard library.
declare class CompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "gzip");
}

interface Navigator {
  wakeLock?: { request(type: "screen"): Promise<{ release(): Promise<void> }> };
}

interface JSON {
  rawJSON?(text: string): unknown;
}

declare namespace Intl {
  function supportedValuesOf(key: "timeZone"): string[];
}
