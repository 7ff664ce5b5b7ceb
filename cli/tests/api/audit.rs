//! The audit log, and the rate limit on a thing's key.

use crate::{
    access::{Fixture, GRID},
    support::{proxy::DbReply, *},
};

const AUDIT: &str = "/v1/domains/acme/audit";

/// Whether the test expects no audit entry: the request changes no domain's settings or resources,
/// is part of a restore, or deletes the domain with its log.
fn leaves_no_entry(method: &str, pattern: &str) -> bool {
    method == "GET"
        || !pattern.starts_with("/v1/domains/{domain}")
        || pattern.contains("/restore")
        || [
            "/rebuild",
            "/test",
            "/raw",
            "/rule-preview",
            "/widget-preview",
        ]
        .iter()
        .any(|end| pattern.ends_with(end))
        || [
            ("DELETE", "{domain}"),
            ("POST", "/metrics"),
            ("PUT", "/alerts/{id}"),
        ]
        .iter()
        .any(|(own, end)| method == *own && pattern.ends_with(end))
}

#[tokio::test]
async fn every_change_is_logged_and_none_happens_without_its_entry() {
    for &(method, pattern, query, body, status, _) in
        GRID.iter().filter(|row| !leaves_no_entry(row.0, row.1))
    {
        let fixture = Fixture::new().await;
        let app = &fixture.app;
        let path = fixture.path(&format!("{pattern}{query}"), "acme");
        app.get(AUDIT).await.is(200);
        let tables = async || {
            let mut all = Vec::new();
            for table in [
                "domains",
                "memberships",
                "things",
                "tokens",
                "metrics",
                "records",
            ] {
                all.push(app.items(table).await);
            }
            all
        };
        let before = tables().await;
        app.proxy.hook(|call| async move {
            if call.body.to_string().contains("\"audit#") {
                DbReply::error(400, "AccessDeniedException")
            } else {
                call.forward().await
            }
        });
        app.send(method, &path, body).await.is(500);
        assert!(tables().await == before, "{method} {pattern}");
        app.proxy.unhook();
        app.send(method, &path, body).await.is(status);
        app.get(&format!("{AUDIT}?from=now"))
            .await
            .has(json!({"items": [{"actor": "admin", "timestamp": app.now()}]}));
    }
}

#[tokio::test]
async fn the_log_says_who_changed_what_newest_first() {
    let app = App::with_domain().await;
    let ada = app.member("acme", "ada", "editor").await;
    let key = app
        .post(
            "/v1/domains/acme/keys",
            json!({"role": "ingest", "name": "gateway"}),
        )
        .await
        .is(201);
    let gateway = app.with_token(key["token"].as_str().unwrap());
    for _ in 0..2 {
        gateway.post(METRICS, json!({"v": 1})).await.is(200);
        ada.patch(
            THING,
            json!({"name": "Pump", "attributes": {"manual": "x".repeat(3_000)}}),
        )
        .await
        .is(200);
    }
    gateway.delete("/v1/me/token").await.is(204);
    app.delete("/v1/users/ada").await.is(202);
    app.settle().await;
    let entries = json!([
        {"action": "membership.deleted", "actor": "(system)", "target": "ada"},
        {"action": "key.revoked", "key": key["id"]},
        {"action": "thing.updated", "actor": "ada", "changes": {"name": {"from": null, "to": "Pump"}, "attributes": {"to": "(3013 bytes)"}}},
        {"action": "thing.created", "target": "t1", "key": key["id"], "key_name": "gateway"},
        {"action": "key.created", "actor": "admin", "changes": {"role": {"to": "ingest"}}},
        {"action": "membership.created", "target": "ada", "changes": {"role": {"to": "editor"}}},
        {"action": "membership.created", "target": "admin"},
        {"action": "domain.created", "timestamp": NOW},
    ]);
    let log = json!(app.all(&format!("{AUDIT}?limit=3")).await);
    assert!(contains(&log, &entries), "{log:#}");
    assert!(!log.to_string().contains(key["token"].as_str().unwrap()));
    assert_eq!(
        app.all(&format!("{AUDIT}?action=thing.&target=t1"))
            .await
            .len(),
        2
    );
}

async fn refusals(app: &App) -> Vec<Value> {
    app.all(&format!("{AUDIT}?action=write.refused")).await
}

#[tokio::test]
async fn refused_writes_are_sampled_with_thing_key_and_reason() {
    let app = App::with_domain().await;
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    let issued = app
        .post(&format!("{THING}/keys"), json!({"expires_in": "1d"}))
        .await
        .is(201);
    let token = issued["token"].as_str().unwrap();
    let gateway = app
        .key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await;
    let device = app.with_token(token);
    let speak = format!("/update?api_key={token}");
    for second in 0..20 {
        device
            .post(METRICS, json!({"timestamp": 100_000 + second, "v": 1}))
            .await
            .is(422);
    }
    let logged = refusals(&app).await;
    assert!(
        contains(
            &json!(logged),
            &json!([{"thing": "t1", "key": issued["id"]}])
        ),
        "{logged:?}"
    );
    assert!(logged[0]["reason"].as_str().unwrap().contains("`earliest`"));

    for (client, path, body, thing, cause) in [
        (&device, METRICS, "{\"v\": ", "t1", "line 1"),
        (
            &device,
            "/v1/domains/typo/things/t1/metrics",
            "{}",
            "t1",
            "no such domain",
        ),
        (
            &device,
            "/write?precision=fortnights",
            "m v=1",
            "t1",
            "precision",
        ),
        (&device, &speak, "", "t1", "field"),
        (
            &gateway,
            "/write",
            "m,host=good v=1\nm,host=bad v=1 5",
            "bad",
            "`earliest`",
        ),
    ] {
        app.advance(600);
        client.post(path, body).await;
        let last = refusals(&app).await.remove(0);
        assert!(
            last["timestamp"] == json!(app.now())
                && last["thing"] == thing
                && last["reason"].to_string().contains(cause),
            "{last}"
        );
    }
    app.advance(86_400);
    device.post(METRICS, json!({"v": 1})).await.is(401);
    assert!(
        refusals(&app).await[0]["reason"]
            .to_string()
            .contains("expired")
    );
}

#[tokio::test]
async fn refusals_cannot_flood_the_log_and_outsiders_add_no_entry() {
    let app = App::with_domain().await;
    app.post("/v1/domains", json!({"domain": "rival"}))
        .await
        .is(201);
    app.member("rival", "eve", "admin")
        .await
        .post(METRICS, json!({"v": 1}))
        .await
        .is(404);
    app.key("/v1/domains/rival/keys", json!({"role": "admin"}))
        .await
        .post(METRICS, json!({"v": 1}))
        .await
        .is(404);
    assert!(refusals(&app).await.is_empty());
    for thing in 0..30 {
        app.post(
            &format!("/v1/domains/acme/things/t{thing}/metrics"),
            "nonsense",
        )
        .await
        .is(400);
    }
    assert_eq!(refusals(&app).await.len(), 5);
}

#[tokio::test]
async fn max_per_minute_limits_only_the_thing_key_that_exceeds_it() {
    let app = App::with_domain().await;
    let admin = app.member("acme", "ada", "admin").await;
    admin
        .get("/v1/domains/acme")
        .await
        .has(json!({"max_per_minute": 600}));
    admin
        .patch("/v1/domains/acme", json!({"max_per_minute": 3}))
        .await
        .refuses(403, "only an operator");
    app.patch("/v1/domains/acme", json!({"max_per_minute": 0}))
        .await
        .refuses(422, "`suspended`");
    app.patch("/v1/domains/acme", json!({"max_per_minute": 3}))
        .await
        .is(200);
    app.post(
        "/v1/domains/acme/things",
        json!([{"thing": "t1"}, {"thing": "t2"}]),
    )
    .await
    .is(201);
    let device = app.key(&format!("{THING}/keys"), json!({})).await;
    let other = app.key("/v1/domains/acme/things/t2/keys", json!({})).await;
    let token = device.token.clone().unwrap();
    for (path, body, refused) in [
        (METRICS.to_owned(), r#"{"v": 1}"#, 429),
        (format!("/api/v1/{token}/telemetry"), r#"{"v": 1}"#, 429),
        ("/write".to_owned(), "m v=1", 503),
    ] {
        for _ in 0..3 {
            assert!(device.post(&path, body).await.status < 300);
            app.advance(5);
        }
        assert_eq!(
            device
                .post(&path, body)
                .await
                .is(refused)
                .header("retry-after"),
            "45"
        );
        other
            .post("/v1/domains/acme/metrics", json!({"v": 1}))
            .await
            .is(200);
        app.advance(45);
    }
    assert_eq!(app.all(METRICS).await.len(), 9);
    assert!(
        refusals(&app).await[0]["reason"]
            .to_string()
            .contains("max_per_minute")
    );
}

#[tokio::test]
async fn a_request_counts_once_however_often_it_is_authorised() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"max_per_minute": 2}))
        .await
        .is(200);
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    let device = app.key(&format!("{THING}/keys"), json!({})).await;
    let api = format!("/api/v1/{}", device.token.as_ref().unwrap());
    device
        .get(&format!("{api}/attributes/updates?timeout=1"))
        .await
        .is(408);
    for status in [200, 429] {
        device
            .post(&format!("{api}/telemetry"), json!({"v": 1}))
            .await
            .is(status);
    }
}
