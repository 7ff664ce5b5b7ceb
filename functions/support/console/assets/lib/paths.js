// Every API path that the console calls. In each group, `self` is the path of the resource itself.

export const PATHS = {
  openapi: "/openapi.json",
  me: "/v1/me",
  currentToken: "/v1/me/token",
  sessions: "/v1/sessions",
  sessionOptions: "/v1/sessions/options",
  previewInvitation: "/v1/invitations/preview",
  acceptInvitation: "/v1/invitations/accept",
  usage: "/v1/usage",
  users: "/v1/users",
  domains: "/v1/domains",
  alerts: "/v1/alerts",
  brand: "/v1/brand",
};

/**
 * The path of one item of a collection, such as a rule or a key.
 * @param {string} collection
 * @param {string} id
 */
export const itemPath = (collection, id) => `${collection}/${id}`;

/** @param {string} owner */
function metricsPaths(owner) {
  const metrics = `${owner}/metrics`;
  return { metrics, latest: `${metrics}/latest`, aggregate: `${metrics}/aggregate` };
}

/** @param {string} username */
export function userPaths(username) {
  const self = itemPath(PATHS.users, username);
  return {
    self,
    identities: `${self}/identities`,
    memberships: `${self}/memberships`,
    password: `${self}/password`,
    resetLink: `${self}/reset-link`,
    tokens: `${self}/tokens`,
  };
}

/**
 * @param {string} things The path of the domain's things.
 * @param {string} thing
 */
export function thingPaths(things, thing) {
  // The name may come from the URL, so it is escaped. A colon is valid in a name and in a path.
  const self = itemPath(things, encodeURIComponent(thing).replaceAll("%3A", ":"));
  return {
    self,
    absorb: `${self}/absorb`,
    fields: `${self}/fields`,
    keys: `${self}/keys`,
    move: `${self}/move`,
    rename: `${self}/rename`,
    snooze: `${self}/snooze`,
    state: `${self}/state`,
    transfer: `${self}/transfer`,
    ...metricsPaths(self),
  };
}

/** @param {string} domain */
export function domainPaths(domain) {
  const self = itemPath(PATHS.domains, domain);
  const alerts = `${self}/alerts`;
  const channels = `${self}/channels`;
  const keys = `${self}/keys`;
  const things = `${self}/things`;
  return {
    self,
    alerts,
    channels,
    keys,
    things,
    audit: `${self}/audit`,
    brand: `${self}/brand`,
    dashboards: `${self}/dashboards`,
    dashboardSuggestion: `${self}/dashboard-suggestion`,
    fields: `${self}/fields`,
    invitations: `${self}/invitations`,
    lastSeen: `${self}/last-seen`,
    memberships: `${self}/memberships`,
    pausedNotices: `${self}/notices/paused`,
    profiles: `${self}/profiles`,
    resumeNotices: `${self}/notices/resume`,
    rulePreview: `${self}/rule-preview`,
    rules: `${self}/rules`,
    snoozes: `${self}/snoozes`,
    widgetPreview: `${self}/widget-preview`,
    usage: `${self}/usage`,
    ...metricsPaths(self),
    /** @param {string} id */
    acknowledgeAlert: (id) => `${itemPath(alerts, id)}/ack`,
    /** @param {string} dashboard */
    shares: (dashboard) => `${self}/dashboards/${dashboard}/shares`,
    /** @param {string} id */
    takeOverKey: (id) => `${itemPath(keys, id)}/takeover`,
    /** @param {string} name */
    testChannel: (name) => `${itemPath(channels, name)}/test`,
    /** @param {string} name */
    thing: (name) => thingPaths(things, name),
  };
}

/**
 * Whether a 401 from this path refers to credentials in the request's body, and not to the token.
 * @param {string} path
 */
export const takesCredentials = (path) =>
  path.startsWith(PATHS.sessions) || path.endsWith("/identities");
