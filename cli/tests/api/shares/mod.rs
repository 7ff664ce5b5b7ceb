//! Share links: what they open, how they end, and their limits.

mod ending;
mod limits;

use shared::{access::Tenant, models::Secret};

use crate::support::*;

const DASHBOARD: &str = "/v1/domains/acme/dashboards/flat";
const SHARES: &str = "/v1/domains/acme/dashboards/flat/shares";

fn definition() -> Value {
    json!({"title": "Flat", "variables": ["flat"], "widgets": [
        {"id": "now", "kind": "table", "fields": ["kwh"]}]})
}

/// A domain with one meter in each of two flats, and the dashboard `flat`.
async fn house() -> App {
    let app = App::with_domain().await;
    let things = json!([
        {"thing": "meter-1", "labels": {"flat": "1a"}},
        {"thing": "meter-2", "labels": {"flat": "2b"}},
    ]);
    app.post("/v1/domains/acme/things", things).await.is(201);
    let readings = json!([{"thing": "meter-1", "kwh": 11}, {"thing": "meter-2", "kwh": 22}]);
    app.post("/v1/domains/acme/metrics", readings).await.is(200);
    app.put(DASHBOARD, definition()).await.is(201);
    app.advance(5);
    app
}

/// Creates a link as `admin`. Returns its id, and a client that uses it.
async fn share(admin: &Client, body: Value) -> (String, Client) {
    let link = admin.post(SHARES, body).await.is(201);
    let visitor = admin.with_token(link["token"].as_str().unwrap());
    (link["id"].as_str().unwrap().to_owned(), visitor)
}

#[tokio::test]
async fn a_link_opens_its_dashboard_within_its_scope() {
    let app = house().await;
    let (_, tenant) = share(&app, json!({"scope": {"labels": {"flat": ["1a"]}}})).await;
    let (_, landlord) = share(&app, json!({})).await;
    let widget = format!("{DASHBOARD}/widgets/now");

    tenant.get(DASHBOARD).await.is(200).has(definition());
    tenant.get("/v1/domains/acme/brand").await.is(200);
    let variables = tenant.get(&format!("{DASHBOARD}/variables")).await;
    variables.has(json!({"items": [{"key": "flat", "values": ["1a"]}]}));
    let own = tenant.get(&widget).await.is(200);
    assert_eq!(column(own.items(), "thing"), json!(["meter-1"]));
    let neighbour = tenant.get(&format!("{widget}?label=flat:2b")).await;
    assert!(!neighbour.text().contains("meter-2"));
    let all = landlord.get(&widget).await.is(200);
    assert_eq!(column(all.items(), "thing"), json!(["meter-1", "meter-2"]));
}

/// `access` sends a link to every operation.
#[tokio::test]
async fn to_a_link_other_dashboards_and_domains_do_not_exist() {
    let app = house().await;
    let other = "/v1/domains/acme/dashboards/other";
    let foreign = "/v1/domains/rival/dashboards/flat";
    app.post("/v1/domains", json!({"domain": "rival"}))
        .await
        .is(201);
    app.put(other, definition()).await.is(201);
    app.put(foreign, definition()).await.is(201);
    let (_, visitor) = share(&app, json!({})).await;

    for part in ["", "/variables", "/widgets/now"] {
        let hidden = visitor.get(&format!("{other}{part}")).await.is(404);
        let missing = format!("/v1/domains/acme/dashboards/missing{part}");
        assert_eq!(hidden.json, visitor.get(&missing).await.json);
        let abroad = visitor.get(&format!("{foreign}{part}")).await;
        abroad.refuses(404, "no such domain");
    }
    for path in ["/v1/domains/acme/dashboards", "/v1/me", SHARES] {
        visitor.get(path).await.refuses(403, "share link");
    }
}

#[tokio::test]
async fn the_url_has_the_secret_in_its_fragment_and_nothing_else_shows_it() {
    let app = house().await;
    let behind_tls = app
        .with_header("host", "iot.example.com")
        .with_header("x-forwarded-proto", "https");
    let scope = json!({"things": ["meter-1"], "from": "2025-06-01T00:00:00Z"});
    let body = json!({"name": "Flat 1a", "scope": scope, "expires_in": "1d"});
    let link = behind_tls.post(SHARES, body).await.is(201);
    let token = link["token"].as_str().unwrap();
    let url = format!("https://iot.example.com/#/share/acme/flat/{token}");
    assert_eq!(link["url"], url);

    app.get(SHARES).await.has(json!({"items": [{
        "id": link["id"], "name": "Flat 1a", "scope": scope, "expires": "2025-11-21T12:00:05Z",
        "created_by": "admin", "token": null, "url": null}]}));
    assert!(app.all("/v1/domains/acme/keys").await.is_empty());
    let log = app.get("/v1/domains/acme/audit?action=share").await;
    log.has(
        json!({"items": [{"action": "share.created", "target": "flat",
        "changes": {"id": {"to": link["id"]}, "scope": {"to": scope}}}]}),
    );
    for table in ["tokens", "records"] {
        assert!(!format!("{:?}", app.items(table).await).contains(token));
    }
}

#[tokio::test]
async fn a_list_has_only_its_dashboards_links_on_each_page() {
    let app = house().await;
    let other = "/v1/domains/acme/dashboards/other";
    app.put(other, definition()).await.is(201);
    app.post(&format!("{other}/shares"), "").await.is(201);
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(share(&app, json!({})).await.0);
    }
    ids.sort();
    let listed = app.all(&format!("{SHARES}?limit=2")).await;
    assert_eq!(column(&listed, "id"), json!(ids));
}

#[tokio::test]
async fn bad_settings_are_refused_by_name_and_make_no_link() {
    let app = house().await;
    for (body, cause) in [
        (json!({"scope": {}}), "covers no thing"),
        (json!({"scope": {"labels": {}}}), "scope.labels"),
        (json!({"expires_in": "0d"}), "expires_in"),
        (json!({"name": "x".repeat(257)}), "256"),
        (json!({"role": "editor"}), "role"),
    ] {
        app.post(SHARES, body).await.refuses(422, cause);
    }
    let missing = "/v1/domains/acme/dashboards/missing/shares";
    app.post(missing, "").await.refuses(404, "dashboard");
    assert!(app.all(SHARES).await.is_empty());
}

#[tokio::test]
async fn the_local_server_counts_a_link_as_its_domain() {
    let app = house().await;
    let (_, visitor) = share(&app, json!({})).await;
    let secret = Secret::parse(&visitor.token.unwrap()).unwrap();
    let tenant = Tenant::of(&app.system(), &secret, None, None).await;
    assert_eq!(tenant, Tenant::Domain("acme".parse().unwrap()));
}
