//! Access control: sends every operation as every kind of caller, and checks the status.

use std::collections::BTreeSet;

use crate::support::*;

/// The kinds of caller. `owner` is the user whom the paths name. `own` is a key of the thing that
/// the paths name, and `other` is a key of another thing. `scoped` and `scoped-key` are editors
/// whose scope covers only the thing that the paths name. `link` is a share link with that scope,
/// for the dashboard that the paths name.
const CALLERS: [&str; 19] = [
    "nobody",
    "forged",
    "outsider",
    "foreign-key",
    "other",
    "own",
    "ingest",
    "owner",
    "viewer",
    "viewer-key",
    "responder",
    "editor",
    "editor-key",
    "admin",
    "admin-key",
    "operator",
    "scoped",
    "scoped-key",
    "link",
];

/// Each of the following patterns has one letter for each of [`CALLERS`]: `y` for allowed, `u` for
/// 401, `f` for 403 and `n` for 404.
const OPEN: &str = "yyyyyyyyyyyyyyyyyyy";
const ANY_TOKEN: &str = "uuyyyyyyyyyyyyyyyyf";
const OPERATOR: &str = "uufffffffffffffyfff";
const SELF: &str = "uufffffyfffffffyfff";
const VIEW: &str = "uunnfffyyyyyyyyyyyf";
/// What a share link may call too.
const DASHBOARD: &str = "uunnfffyyyyyyyyyyyy";
const MEMBERS: &str = "uunnfffyyfyyfyyyyff";
const RESPOND: &str = "uunnffffffyyyyyyyyf";
const EDIT_THING: &str = "uunnfffffffyyyyyyyf";
const EDIT: &str = "uunnfffffffyyyyyfff";
const ADMIN: &str = "uunnfffffffffyyyfff";
const RESTORE: &str = "uunnfffffffffffyfff";
const READ: &str = "uunnfyfyyyyyyyyyyyf";
const WRITE: &str = "uunnfyyffffyyyyyyyf";

const CERTIFICATE: &str =
    r#"{"certificate": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}"#;
const PREVIEW: &str = r#"{"widget": "x", "dashboard": {"widgets": [
    {"id": "x", "kind": "control", "control": {"input": "switch", "state": "on"}}]}}"#;
const ALERT_ID: &str = "20251101T000000000000000Z-0";
const ALERT: &str = r#"{"rule": "x", "thing": "t1", "state": "firing", "condition": "v above 1",
    "since": "2025-11-01T00:00:00Z", "fired_at": "2025-11-01T00:00:00Z"}"#;

/// Each operation's method, path, query, body, status when allowed, and pattern of callers.
#[rustfmt::skip]
pub const GRID: &[(&str, &str, &str, &str, u16, &str)] = &[
    ("GET", "/health", "", "", 200, OPEN),
    ("GET", "/openapi.json", "", "", 200, OPEN),
    ("GET", "/v1/me", "", "", 200, ANY_TOKEN),
    ("DELETE", "/v1/me/token", "", "", 204, ANY_TOKEN),
    ("POST", "/v1/users", "", r#"{"username": "new"}"#, 201, OPERATOR),
    ("GET", "/v1/users", "", "", 200, OPERATOR),
    ("GET", "/v1/users/{username}", "", "", 200, SELF),
    ("PATCH", "/v1/users/{username}", "", r#"{"name": "New"}"#, 200, SELF),
    ("DELETE", "/v1/users/{username}", "", "", 202, OPERATOR),
    ("POST", "/v1/users/{username}/tokens", "", "", 201, SELF),
    ("GET", "/v1/users/{username}/tokens", "", "", 200, SELF),
    ("DELETE", "/v1/users/{username}/tokens/{id}", "", "", 204, SELF),
    ("GET", "/v1/users/{username}/memberships", "", "", 200, SELF),
    ("POST", "/v1/domains", "", r#"{"domain": "new"}"#, 201, OPERATOR),
    ("GET", "/v1/domains", "", "", 200, "uuyyfffyyyyyyyyyyyf"),
    ("GET", "/v1/domains/{domain}", "", "", 200, VIEW),
    ("PATCH", "/v1/domains/{domain}", "", r#"{"name": "New"}"#, 200, ADMIN),
    ("DELETE", "/v1/domains/{domain}", "", "", 202, ADMIN),
    ("POST", "/v1/domains/{domain}/keys", "", r#"{"role": "viewer"}"#, 201, ADMIN),
    ("GET", "/v1/domains/{domain}/keys", "", "", 200, ADMIN),
    ("DELETE", "/v1/domains/{domain}/keys/{id}", "", "", 204, ADMIN),
    ("POST", "/v1/domains/{domain}/keys/{id}/takeover", "", "", 200, "uunnfffffffffyfyfff"),
    ("GET", "/v1/domains/{domain}/memberships", "", "", 200, MEMBERS),
    ("GET", "/v1/domains/{domain}/memberships/{username}", "", "", 200, "uunnfffyyfyyfyyynff"),
    ("PUT", "/v1/domains/{domain}/memberships/{username}", "", r#"{"role": "admin"}"#, 200, ADMIN),
    ("DELETE", "/v1/domains/{domain}/memberships/{username}", "", "", 204, "uunnfffyfffffyyyfff"),
    ("POST", "/v1/domains/{domain}/things", "", r#"{"thing": "new"}"#, 201, EDIT),
    ("GET", "/v1/domains/{domain}/things", "", "", 200, VIEW),
    ("PATCH", "/v1/domains/{domain}/things", "", r#"[{"thing": "t1", "name": "New"}]"#, 200, EDIT_THING),
    ("GET", "/v1/domains/{domain}/last-seen", "", "", 200, VIEW),
    ("GET", "/v1/domains/{domain}/things/{thing}", "", "", 200, VIEW),
    ("PATCH", "/v1/domains/{domain}/things/{thing}", "", r#"{"name": "New"}"#, 200, EDIT_THING),
    ("DELETE", "/v1/domains/{domain}/things/{thing}", "", "", 202, EDIT),
    ("POST", "/v1/domains/{domain}/things/{thing}/keys", "", "", 201, EDIT),
    ("GET", "/v1/domains/{domain}/things/{thing}/keys", "", "", 200, EDIT),
    ("DELETE", "/v1/domains/{domain}/things/{thing}/keys/{id}", "", "", 204, EDIT),
    ("POST", "/v1/domains/{domain}/things/{thing}/certificates", "", CERTIFICATE, 201, EDIT),
    ("POST", "/v1/domains/{domain}/things/{thing}/absorb", "", r#"{"thing": "t2"}"#, 202, EDIT),
    ("POST", "/v1/domains/{domain}/things/{thing}/rename", "", r#"{"thing": "new"}"#, 202, EDIT),
    // Only the operator is an admin of both domains.
    ("POST", "/v1/domains/{domain}/things/{thing}/move", "", r#"{"domain": "rival", "thing": "new"}"#, 202, "uunnfffffffffnnyfff"),
    // The thing has had no transfer. `transfers` tests one that has.
    ("GET", "/v1/domains/{domain}/things/{thing}/transfer", "", "", 404, EDIT),
    ("POST", "/v1/domains/{domain}/things/{thing}/metrics", "", r#"{"v": 1}"#, 200, WRITE),
    ("GET", "/v1/domains/{domain}/things/{thing}/metrics", "", "", 200, READ),
    ("DELETE", "/v1/domains/{domain}/things/{thing}/metrics", "?from=0&to=now", "", 200, EDIT),
    ("GET", "/v1/domains/{domain}/things/{thing}/metrics/latest", "", "", 200, READ),
    ("GET", "/v1/domains/{domain}/things/{thing}/metrics/aggregate", "", "", 200, READ),
    ("POST", "/v1/domains/{domain}/metrics", "", r#"{"thing": "t1", "v": 1}"#, 200, WRITE),
    ("POST", "/v1/domains/{domain}/things/{thing}/metrics/rebuild", "", "", 200, EDIT),
    ("GET", "/v1/domains/{domain}/things/{thing}/metrics/raw", "", "", 200, VIEW),
    ("POST", "/v1/domains/{domain}/things/{thing}/metrics/raw", "", "[]", 409, RESTORE),
    ("GET", "/v1/domains/{domain}/metrics", "", "", 200, VIEW),
    ("GET", "/v1/domains/{domain}/metrics/latest", "", "", 200, VIEW),
    ("GET", "/v1/domains/{domain}/metrics/aggregate", "", "", 200, VIEW),
    ("GET", "/v1/domains/{domain}/things/{thing}/state", "", "", 200, READ),
    ("PATCH", "/v1/domains/{domain}/things/{thing}/state", "", r#"{"reported": {"on": true}}"#, 200, "uunnfyfffffyyyyyyyf"),
    ("GET", "/v1/domains/{domain}/audit", "", "", 200, ADMIN),
    ("GET", "/v1/domains/{domain}/usage", "", "", 200, ADMIN),
    ("GET", "/v1/usage", "", "", 200, OPERATOR),
    ("GET", "/v1/domains/{domain}/people", "", "", 200, ADMIN),
    ("GET", "/v1/domains/{domain}/notices/paused", "", "", 200, VIEW),
    ("POST", "/v1/domains/{domain}/notices/resume", "", "", 204, ADMIN),
    ("GET", "/v1/domains/{domain}/restore", "", "", 200, ADMIN),
    // These get 409 because the domain and the user exist and no restore is running.
    // `commands::backup` tests real restores.
    ("PUT", "/v1/domains/{domain}/restore", "", r#"{"source": {"backup": "0"}, "settings": {}}"#, 409, OPERATOR),
    ("POST", "/v1/users/{username}/restore", "", r#"{"person": "0", "profile": {}}"#, 409, OPERATOR),
    ("POST", "/v1/domains/{domain}/restore/things", "", r#"{"items": []}"#, 409, RESTORE),
    ("POST", "/v1/domains/{domain}/restore/metrics", "", r#"{"items": []}"#, 409, RESTORE),
    ("POST", "/v1/domains/{domain}/restore/audit", "", r#"{"items": []}"#, 409, RESTORE),
    ("POST", "/v1/domains/{domain}/restore/finish", "", "", 409, RESTORE),
    ("GET", "/v1/domains/{domain}/things/{thing}/fields", "", "", 200, VIEW),
    ("GET", "/v1/domains/{domain}/fields", "", "", 200, VIEW),
    ("GET", "/v1/domains/{domain}/profiles", "", "", 200, VIEW),
    ("PUT", "/v1/domains/{domain}/profiles/{name}", "", r#"{"units": {"v": "A"}}"#, 200, EDIT),
    ("GET", "/v1/domains/{domain}/profiles/{name}", "", "", 200, VIEW),
    ("DELETE", "/v1/domains/{domain}/profiles/{name}", "", "", 204, EDIT),
    ("GET", "/v1/domains/{domain}/dashboards", "", "", 200, VIEW),
    ("PUT", "/v1/domains/{domain}/dashboards/{name}", "", r#"{"title": "Changed"}"#, 200, EDIT),
    ("GET", "/v1/domains/{domain}/dashboards/{name}", "", "", 200, DASHBOARD),
    ("DELETE", "/v1/domains/{domain}/dashboards/{name}", "", "", 204, EDIT),
    ("GET", "/v1/domains/{domain}/dashboards/{name}/widgets/{id}", "", "", 200, DASHBOARD),
    ("POST", "/v1/domains/{domain}/widget-preview", "", PREVIEW, 200, EDIT),
    ("GET", "/v1/domains/{domain}/dashboards/{name}/variables", "", "", 200, DASHBOARD),
    ("POST", "/v1/domains/{domain}/dashboards/{name}/shares", "", "", 201, ADMIN),
    ("GET", "/v1/domains/{domain}/dashboards/{name}/shares", "", "", 200, ADMIN),
    ("DELETE", "/v1/domains/{domain}/dashboards/{name}/shares/{id}", "", "", 204, ADMIN),
    ("GET", "/v1/domains/{domain}/brand", "", "", 200, DASHBOARD),
    ("GET", "/v1/brand", "", "", 200, OPEN),
    ("PUT", "/v1/brand", "", r#"{"name": "New"}"#, 200, OPERATOR),
    // No logo has this id. `brand` reads real ones.
    ("GET", "/v1/logos/{id}", "", "", 404, OPEN),
    ("GET", "/v1/domains/{domain}/dashboard-suggestion", "", "", 200, EDIT),
    ("GET", "/v1/domains/{domain}/rules", "", "", 200, VIEW),
    ("POST", "/v1/domains/{domain}/rule-preview", "", r#"{"field": "temp", "above": 8}"#, 200, EDIT),
    ("PUT", "/v1/domains/{domain}/rules/{name}", "", r#"{"silent_for": "1h"}"#, 200, EDIT),
    ("GET", "/v1/domains/{domain}/rules/{name}", "", "", 200, VIEW),
    ("DELETE", "/v1/domains/{domain}/rules/{name}", "", "", 202, EDIT),
    ("GET", "/v1/domains/{domain}/channels", "", "", 200, ADMIN),
    ("PUT", "/v1/domains/{domain}/channels/{name}", "", r#"{"kind": "slack", "url": "https://example.invalid/"}"#, 200, ADMIN),
    ("GET", "/v1/domains/{domain}/channels/{name}", "", "", 200, ADMIN),
    ("DELETE", "/v1/domains/{domain}/channels/{name}", "", "", 204, ADMIN),
    // The channel is a mail channel, and this installation has no mail server.
    ("POST", "/v1/domains/{domain}/channels/{name}/test", "", "", 422, ADMIN),
    ("GET", "/v1/domains/{domain}/alerts", "", "", 200, VIEW),
    ("PUT", "/v1/domains/{domain}/alerts/{id}", "", ALERT, 200, "uunnfffffffffffyfff"),
    ("POST", "/v1/domains/{domain}/alerts/{id}/ack", "", "", 200, RESPOND),
    ("GET", "/v1/domains/{domain}/snoozes", "", "", 200, VIEW),
    ("PUT", "/v1/domains/{domain}/things/{thing}/snooze", "", r#"{"until": "+2h"}"#, 200, RESPOND),
    ("GET", "/v1/domains/{domain}/things/{thing}/snooze", "", "", 200, VIEW),
    ("DELETE", "/v1/domains/{domain}/things/{thing}/snooze", "", "", 204, RESPOND),
    ("GET", "/assets/{version}/{file}", "", "", 200, OPEN),
    ("GET", "/v1/sessions/options", "", "", 200, OPEN),
    // These operations are authorised by a link or a password, not by the token. `signin` tests
    // them with valid ones.
    ("POST", "/v1/sessions", "", r#"{"link": "unknown"}"#, 401, OPEN),
    ("POST", "/v1/invitations/preview", "", r#"{"link": "unknown"}"#, 404, OPEN),
    ("POST", "/v1/invitations/accept", "", r#"{"link": "unknown"}"#, 404, "uuyffffyyfyyfyfyyff"),
    ("PUT", "/v1/users/{username}/password", "", r#"{"password": "long enough"}"#, 204, SELF),
    ("POST", "/v1/users/{username}/reset-link", "", "", 201, OPERATOR),
    ("POST", "/v1/users/{username}/identities", "", r#"{"id_token": "no provider"}"#, 422, SELF),
    ("DELETE", "/v1/users/{username}/identities", "", "", 204, SELF),
    ("POST", "/v1/domains/{domain}/invitations", "", r#"{"role": "viewer"}"#, 201, ADMIN),
    ("GET", "/v1/domains/{domain}/invitations", "", "", 200, ADMIN),
    ("DELETE", "/v1/domains/{domain}/invitations/{id}", "", "", 204, ADMIN),
    ("GET", "/v1/alerts", "", "", 200, "uuyyfffyyyyyyyyyyyf"),
];

/// In the adapters a key acts in its own domain and for its own thing, whatever the request names.
const LINE_PROTOCOL: &str = "uunyyyyffffyyyyyyyf";
const KEYS_THAT_WRITE: &str = "uufyyyyfffffyfyffyf";
const THING_KEYS: &str = "uuffyyfffffffffffff";
const THINGSPEAK: &str = "bbbbyybbbbbbbbbbbbb";

/// As [`GRID`], for the adapters. The letter `b` means 400, and `{key}` stands for the caller's
/// token.
#[rustfmt::skip]
pub const ADAPTER_GRID: &[(&str, &str, &str, &str, u16, &str)] = &[
    ("GET", "/", "?code=1&state=2", "", 200, OPEN),
    ("GET", "/ping", "", "", 204, OPEN),
    ("POST", "/write", "?db={domain}", "t1 v=1", 204, LINE_PROTOCOL),
    ("POST", "/api/v2/write", "?bucket={domain}/autogen", "t1 v=1", 204, LINE_PROTOCOL),
    ("POST", "/api/v3/write_lp", "?db={domain}", "t1 v=1", 204, LINE_PROTOCOL),
    ("GET", "/query", "?db={domain}&q=SHOW+DATABASES;SHOW+MEASUREMENTS", "", 200, "uunyyyfyyyyyyyyyyyf"),
    ("POST", "/query", "?db={domain}", "q=SELECT+v+FROM+metrics", 200, "uunyyyfyyyyyyyyyyyf"),
    ("GET", "/influx/ping", "", "", 204, OPEN),
    ("POST", "/influx/write", "?db={domain}", "t1 v=1", 204, LINE_PROTOCOL),
    ("POST", "/influx/api/v2/write", "?bucket={domain}/autogen", "t1 v=1", 204, LINE_PROTOCOL),
    ("POST", "/influx/api/v3/write_lp", "?db={domain}", "t1 v=1", 204, LINE_PROTOCOL),
    ("GET", "/influx/query", "?db={domain}&q=SHOW+DATABASES;SHOW+MEASUREMENTS", "", 200, "uunyyyfyyyyyyyyyyyf"),
    ("POST", "/influx/query", "?db={domain}", "q=SELECT+v+FROM+metrics", 200, "uunyyyfyyyyyyyyyyyf"),
    ("POST", "/integrations/ttn", "", "{}", 200, KEYS_THAT_WRITE),
    ("POST", "/integrations/ttn/{event}", "", "{}", 200, KEYS_THAT_WRITE),
    ("POST", "/integrations/chirpstack", "?event=join", "{}", 200, KEYS_THAT_WRITE),
    ("POST", "/api/v1/{key}/telemetry", "", r#"{"v": 1}"#, 200, THING_KEYS),
    ("POST", "/api/v1/{key}/attributes", "", r#"{"v": 1}"#, 200, THING_KEYS),
    ("GET", "/api/v1/{key}/attributes", "", "", 200, THING_KEYS),
    ("GET", "/api/v1/{key}/attributes/updates", "?timeout=1", "", 408, THING_KEYS),
    ("GET", "/update", "?api_key={key}&field1=1", "", 200, THINGSPEAK),
    ("POST", "/update", "", "api_key={key}&field1=1", 200, THINGSPEAK),
    ("GET", "/update.json", "?key={key}&field1=1", "", 200, THINGSPEAK),
    ("POST", "/update.json", "", r#"{"api_key": "{key}", "field1": 1}"#, 200, THINGSPEAK),
    ("POST", "/channels/{channel}/bulk_update.json", "", r#"{"write_api_key": "{key}", "updates": [{"field1": 1}]}"#, 202, KEYS_THAT_WRITE),
];

/// An installation with a client for each of [`CALLERS`], and a resource for each path to name.
pub struct Fixture {
    pub app: App,
    callers: Vec<Client>,
    /// The ids of a spare user token, domain key, thing key and invitation.
    ids: [String; 4],
    link_id: String,
}

impl Fixture {
    pub async fn new() -> Self {
        let app = App::with_domain().await;
        app.post("/v1/domains", json!({"domain": "rival"}))
            .await
            .is(201);
        app.post(
            "/v1/domains/acme/things",
            json!([{"thing": "t1"}, {"thing": "t2", "labels": {"site": "a"}}]),
        )
        .await
        .is(201);
        app.post(METRICS, json!({"timestamp": "2025-11-01", "v": 0}))
            .await
            .is(200);
        let scoped_editor = json!({"role": "editor", "scope": {"things": ["t1"]}});
        let dashboard = json!({"variables": ["site"], "widgets": [{"id": "x", "kind": "line", "fields": ["v"]}]});
        app.put("/v1/domains/acme/dashboards/x", dashboard)
            .await
            .is(201);
        let shares = "/v1/domains/acme/dashboards/x/shares";
        let link = app
            .post(shares, json!({"scope": scoped_editor["scope"]}))
            .await
            .is(201);
        let mut callers = Vec::new();
        for caller in CALLERS {
            callers.push(match caller {
                "nobody" => app.without_token(),
                "forged" => app.with_token(&format!("tsu_{}", "0".repeat(64))),
                "outsider" => app.member("rival", caller, "admin").await,
                "foreign-key" => {
                    app.key("/v1/domains/rival/keys", json!({"role": "admin"}))
                        .await
                }
                "other" => app.key("/v1/domains/acme/things/t2/keys", json!({})).await,
                "own" => app.key("/v1/domains/acme/things/t1/keys", json!({})).await,
                "owner" => app.member("acme", caller, "viewer").await,
                "viewer" | "responder" | "editor" | "admin" => {
                    app.member("acme", &format!("an-{caller}"), caller).await
                }
                "operator" => app.operator.clone(),
                "link" => app.with_token(link["token"].as_str().unwrap()),
                "scoped" => {
                    // Labels make the functions list the domain's things, which needs a grant.
                    let mut membership = scoped_editor.clone();
                    membership["scope"]["labels"] = json!({"shop": ["s1"]});
                    app.member_with("acme", caller, membership).await
                }
                "scoped-key" => {
                    app.key("/v1/domains/acme/keys", scoped_editor.clone())
                        .await
                }
                key => {
                    app.key(
                        "/v1/domains/acme/keys",
                        json!({"role": key.trim_end_matches("-key")}),
                    )
                    .await
                }
            });
        }
        let mut ids = Vec::new();
        for (path, body) in [
            ("/v1/users/owner/tokens", json!({})),
            ("/v1/domains/acme/keys", json!({"role": "viewer"})),
            ("/v1/domains/acme/things/t1/keys", json!({})),
            ("/v1/domains/acme/invitations", json!({"role": "viewer"})),
        ] {
            ids.push(
                app.post(path, body).await["id"]
                    .as_str()
                    .unwrap()
                    .to_owned(),
            );
        }
        app.patch("/v1/users/an-admin", json!({"email": "admin@example.com"}))
            .await
            .is(200);
        app.put(
            "/v1/domains/acme/channels/x",
            json!({"kind": "email", "to": ["an-admin"]}),
        )
        .await
        .is(201);
        app.put(
            "/v1/domains/acme/rules/x",
            json!({"field": "v", "above": 1}),
        )
        .await
        .is(201);
        app.put("/v1/domains/acme/profiles/x", json!({"units": {"v": "V"}}))
            .await
            .is(201);
        app.put(&format!("/v1/domains/acme/alerts/{ALERT_ID}"), ALERT)
            .await
            .is(201);
        app.put(&format!("{THING}/snooze"), json!({"until": "+30d"}))
            .await
            .is(201);
        // Start a new day, so that every function has to record a token's last use.
        app.advance(86_400);
        Self {
            app,
            callers,
            ids: ids.try_into().unwrap(),
            link_id: link["id"].as_str().unwrap().to_owned(),
        }
    }

    /// Fills a path pattern's variables with the names and ids of the fixture's resources.
    pub fn path(&self, pattern: &str, domain: &str) -> String {
        // The number of these parts in the pattern is the index of the right kind of id.
        let id = &self.ids[["{domain}", "{thing}", "invitations", "invitations/"]
            .iter()
            .filter(|part| pattern.contains(*part))
            .count()];
        let pattern = pattern.replace("{version}/{file}", "old/main.js");
        let pattern = pattern
            .replace("alerts/{id}", &format!("alerts/{ALERT_ID}"))
            .replace("widgets/{id}", "widgets/x")
            .replace("shares/{id}", &format!("shares/{}", self.link_id))
            .replace("{name}", "x")
            .replace("{event}", "up")
            .replace("{channel}", "{thing}");
        pattern
            .replace("{domain}", domain)
            .replace("{thing}", "t1")
            .replace("{username}", "owner")
            .replace("{id}", id)
    }
}

/// Sends every operation as every caller. Returns the installations, whose proxies have recorded
/// the IAM permissions that were used.
pub async fn run_grid() -> Vec<App> {
    let mut fixture = Fixture::new().await;
    let mut used = Vec::new();
    for &(method, pattern, query, body, allowed, who) in GRID.iter().chain(ADAPTER_GRID) {
        assert_eq!(who.len(), CALLERS.len());
        for (index, letter) in who.chars().enumerate() {
            let caller = &fixture.callers[index];
            let fill =
                |text: &str| text.replace("{key}", caller.token.as_deref().unwrap_or("none"));
            let send = async |domain| {
                caller
                    .send(
                        method,
                        &fill(&fixture.path(&format!("{pattern}{query}"), domain)),
                        fill(body),
                    )
                    .await
            };
            let reply = send("acme").await;
            let statuses = [
                ('y', allowed),
                ('b', 400),
                ('u', 401),
                ('f', 403),
                ('n', 404),
            ];
            let expected = statuses.iter().find(|(l, _)| *l == letter).unwrap().1;
            assert_eq!(
                reply.status,
                expected,
                "{method} {pattern} as {}: {}",
                CALLERS[index],
                reply.text()
            );
            assert_eq!(reply.headers.contains_key("x-capacity"), expected < 300);
            // A scoped caller knows the domain, and gets 404 for what is hidden within it.
            if letter == 'n' && !CALLERS[index].starts_with("scoped") {
                assert_eq!(
                    reply.json,
                    send("nowhere").await.json,
                    "a hidden domain must look like a missing one"
                );
            }
            // Start a new installation after a request that cannot be repeated or that changes
            // rights.
            let is_final = matches!(method, "DELETE" | "PUT")
                || body.contains("\"new\"")
                || pattern.ends_with("/absorb");
            if letter == 'y' && is_final {
                used.push(std::mem::replace(&mut fixture, Fixture::new().await).app);
            }
        }
    }
    used.push(fixture.app);
    used
}

#[tokio::test]
async fn every_caller_gets_its_status_for_every_operation() {
    run_grid().await;
}

#[test]
fn the_grid_has_exactly_the_operations_of_the_openapi_document() {
    let mut document = thingstead::app::openapi();
    let documented =
        web::openapi::operations(&mut document).map(|(path, method, _)| format!("{method} {path}"));
    let documented = BTreeSet::from_iter(documented);
    let tried = GRID
        .iter()
        .chain(ADAPTER_GRID)
        .map(|row| format!("{} {}", row.0, row.1))
        .collect();
    assert_eq!(
        Vec::from_iter(documented.symmetric_difference(&tried)),
        Vec::<&String>::new()
    );
}

#[tokio::test]
async fn every_operation_refuses_an_unknown_parameter_by_name() {
    let fixture = Fixture::new().await;
    for (method, pattern, _, body, ..) in GRID {
        fixture
            .app
            .send(
                method,
                &(fixture.path(pattern, "acme") + "?colour=red"),
                *body,
            )
            .await
            .refuses(422, "`colour`");
    }
}

#[tokio::test]
async fn tenants_with_a_thing_of_one_name_see_only_their_own() {
    let app = App::new().await;
    for (domain, level) in [("a", 1), ("b", 2)] {
        app.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
        app.post(
            &format!("/v1/domains/{domain}/things/pump-1/metrics"),
            json!({"level": level}),
        )
        .await
        .is(200);
    }
    let both = app.member("a", "both", "viewer").await;
    let only_a = app.member("a", "only-a", "admin").await;
    app.put("/v1/domains/b/memberships/both", json!({"role": "viewer"}))
        .await
        .is(201);

    for user in [&both, &only_a] {
        user.get("/v1/domains/a/things")
            .await
            .has(json!({"items": [{"domain": "a", "thing": "pump-1"}]}));
        user.get("/v1/domains/a/things/pump-1/metrics")
            .await
            .has(json!({"items": [{"level": 1}]}));
        user.get("/v1/domains/a/things/pump-1/metrics/aggregate?fn=sum")
            .await
            .has(json!({"items": [{"level.sum": 1}]}));
    }
    both.get("/v1/domains/b/things/pump-1/metrics")
        .await
        .has(json!({"items": [{"level": 2}]}));
    only_a
        .get("/v1/domains/b/things/pump-1/metrics")
        .await
        .refuses(404, "no such domain");
    assert_eq!(
        column(&only_a.all("/v1/domains").await, "domain"),
        json!(["a"])
    );
    assert_eq!(
        column(&both.all("/v1/domains?limit=1").await, "domain"),
        json!(["a", "b"])
    );
}

#[tokio::test]
async fn dots_in_names_never_join_two_tenants() {
    let app = App::new().await;
    for (domain, thing) in [("example.com", "s1"), ("example", "com.s1")] {
        app.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
        let path = format!("/v1/domains/{domain}/things/{thing}/metrics");
        app.post(&path, json!({"from": domain})).await.is(200);
        app.get(&path)
            .await
            .has(json!({"items": [{"from": domain}]}));
    }
    let keys = app
        .items("metrics")
        .await
        .into_iter()
        .map(|item| item["domain.thing"].as_s().unwrap().clone());
    assert_eq!(
        BTreeSet::from_iter(keys),
        ["example.com%2Es1", "example.com.s1"]
            .map(String::from)
            .into()
    );
}

#[tokio::test]
async fn a_key_cannot_be_revoked_through_another_holder() {
    let app = App::with_domain().await;
    app.post("/v1/domains", json!({"domain": "rival"}))
        .await
        .is(201);
    let key = app
        .post("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await
        .is(201);
    app.delete(&format!(
        "/v1/domains/rival/keys/{}",
        key["id"].as_str().unwrap()
    ))
    .await
    .is(404);
    app.with_token(key["token"].as_str().unwrap())
        .get("/v1/domains/acme")
        .await
        .is(200);
}
