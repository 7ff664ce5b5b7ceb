// The shapes that the modules' JSDoc refers to. This file is not served.

type Role = "viewer" | "responder" | "editor" | "admin";
type Child = Node | string | number | false | null | undefined | Child[];
type QueryParams = Record<string, string | number | boolean | string[] | null | undefined>;
type StringMap = Record<string, string>;
type JsonObject = Record<string, unknown>;

interface Page<T> {
  items: T[];
  next: string | null;
  every?: string;
  warnings?: string[];
}

interface Caller {
  kind: string;
  username?: string;
  operator: boolean;
  role?: Role;
  token: { name: string | null };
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
  retention: string | null;
  disabled: boolean;
}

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
  since: string;
  value: unknown;
  resolved_at: string | null;
  reason: string | null;
  acked_by: string | null;
  note: string | null;
  note_by: string | null;
  late: boolean;
}

interface Rule {
  name: string;
  field?: string;
  above?: unknown;
  below?: unknown;
  equals?: unknown;
  silent_for?: string;
  clear_at?: unknown;
  for?: string;
  clear_for?: string;
  repeat_every?: string;
  things: string[];
  labels: StringMap;
  channels: string[];
  warnings?: string[];
}

interface Channel {
  name: string;
  kind: string;
  url?: string;
  to?: string[];
  last_error: string | null;
  last_error_at: string | null;
  secret?: string;
  warnings?: string[];
}

interface ApiKey {
  id: string;
  name: string | null;
  role?: string;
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

interface WriteResult {
  stored: number;
  rejected?: number;
  errors?: { line?: number; field?: string; detail: string }[];
  warnings?: string[];
  next_skip?: number;
  preview?: {
    readings: number;
    format: string | null;
    time: string | null;
    earliest: string | null;
    latest: string | null;
    first: { timestamp: string | null; thing: string | null; fields: JsonObject }[];
  };
}

/** What every view is given. */
interface ViewContext {
  me: Caller | null;
  domains: Domain[];
  /** The address after the view's own name. */
  rest: string[];
  params: URLSearchParams;
  /** Aborted when the view is left. */
  signal: AbortSignal;
  /** Draws the view again. With `true` it also asks again who the user is, and for their domains. */
  refresh(all?: boolean): Promise<void>;
}

/** What a view within a domain is given. */
interface DomainContext extends ViewContext {
  domain: Domain;
  /** The domain's path in the API, and its address in the console. */
  api: string;
  href: string;
  can(role: Role): boolean;
}

/** Milliseconds since 1970. `to` is exclusive. */
interface TimeRange {
  from: number;
  to: number;
}

interface ChartPoint {
  /** The start of its bucket. */
  at: number;
  mean: number;
  min: number;
  max: number;
  count: number;
}

interface ChartSeries {
  name: string;
  unit: string;
  /** Its number in the palette. */
  colour: number;
  /** Each is drawn as one unbroken line. */
  runs: ChartPoint[][];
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

// Newer than the type checker's library.
declare class CompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "gzip");
}

interface JSON {
  rawJSON?(text: string): unknown;
}

declare namespace Intl {
  function supportedValuesOf(key: "timeZone"): string[];
}
