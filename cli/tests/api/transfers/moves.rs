//! Moving a thing to another domain.

use super::*;

const MOVE: &str = "/v1/domains/acme/things/t1/move";
const MOVED: &str = "/v1/domains/beta/things/t1";

async fn two_domains() -> App {
    let app = App::with_domain().await;
    add_domain(&app, json!({"domain": "beta"})).await;
    write_hourly(&app, THING, OCTOBER, 0..3).await;
    app
}

async fn start(client: &Client) -> Reply {
    client.post(MOVE, json!({"domain": "beta"})).await
}

#[tokio::test]
async fn a_moved_thing_keeps_its_data_and_the_old_domain_loses_all_access() {
    let app = two_domains().await;
    app.patch(THING, json!({"name": "Pump", "aliases": ["dev-1"]}))
        .await
        .is(200);
    app.patch(&format!("{THING}/state"), json!({"desired": {"on": true}}))
        .await
        .is(200);
    let device = app
        .key(&format!("{THING}/keys"), json!({"name": "firmware"}))
        .await;
    let gateway = app
        .key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await;
    start(&app)
        .await
        .is(202)
        .has(json!({"kind": "move", "revoked_keys": [{"name": "firmware"}]}));
    finish(&app).await;

    app.get(THING).await.is(404);
    for path in [THING, MOVED] {
        device
            .post(&format!("{path}/metrics"), json!({"v": 9}))
            .await
            .is(401);
    }
    gateway
        .post(&format!("{THINGS}/dev-1/metrics"), json!({"v": 9}))
        .await
        .is(200);
    app.post("/v1/domains/beta/things/dev-1/metrics", json!({"v": 3}))
        .await
        .is(200);
    assert_eq!(values(&app, MOVED).await, json!([0, 1, 2, 3]));
    app.get(MOVED)
        .await
        .has(json!({"domain": "beta", "name": "Pump"}));
    app.get(&format!("{MOVED}/state"))
        .await
        .has(json!({"desired": {"on": true}}));
}

#[tokio::test]
async fn it_takes_an_admin_of_both_domains_and_neither_domain_learns_of_the_other() {
    let app = two_domains().await;
    let ada = app.member("acme", "ada", "admin").await;
    let missing = ada.post(MOVE, json!({"domain": "nowhere"})).await.is(404);
    assert_eq!(start(&ada).await.json, missing.json);
    for (role, status) in [("editor", 403), ("admin", 202)] {
        app.put("/v1/domains/beta/memberships/ada", json!({"role": role}))
            .await;
        assert_eq!(start(&ada).await.status, status);
    }
    finish(&app).await;

    let both = json!({"source": {"domain": "acme"}, "target": {"domain": "beta"}});
    ada.get(&format!("{THING}/transfer")).await.has(both);
    for (own, other, action) in [
        ("acme", "beta", "thing.moved_out"),
        ("beta", "acme", "thing.moved_in"),
    ] {
        let admin = app
            .key(&format!("/v1/domains/{own}/keys"), json!({"role": "admin"}))
            .await;
        let transfer = admin
            .get(&format!("/v1/domains/{own}/things/t1/transfer"))
            .await;
        assert!(
            !transfer
                .has(json!({"state": "done"}))
                .text()
                .contains(other)
        );
        let log = admin.all(&format!("/v1/domains/{own}/audit")).await;
        let entry = log.iter().find(|entry| entry["action"] == action).unwrap();
        assert_eq!(entry["actor"], "ada");
        assert!(!entry.to_string().contains(other));
    }
}

#[tokio::test]
async fn a_shorter_retention_refuses_it_and_a_longer_one_brings_nothing_back() {
    let app = two_domains().await;
    write_hourly(&app, THING, NOVEMBER, 3..5).await;
    add_domain(&app, json!({"domain": "brief", "retention": "30d"})).await;
    app.post(MOVE, json!({"domain": "brief"}))
        .await
        .refuses(409, "`retention` of 30d");
    app.patch("/v1/domains/acme", json!({"retention": "30d"}))
        .await
        .is(200);
    start(&app).await.is(202);
    finish(&app).await;
    assert_eq!(values(&app, MOVED).await, json!([3, 4]));
    let rows = app.items("metrics").await;
    assert!(rows.len() == 2 && rows.iter().all(|row| !row.contains_key("$expires")));
}

#[tokio::test]
async fn expressions_that_would_form_a_cycle_with_a_new_profile_refuse_it() {
    let app = two_domains().await;
    let own = json!({"labels": {"kind": "pump"}, "fields": {"a": {"expression": "b + 1"}}});
    app.patch(THING, own).await.is(200);
    let profile = json!({"labels": {"kind": "pump"}, "fields": {"b": {"expression": "a + 1"}}});
    app.put("/v1/domains/beta/profiles/pumps", profile)
        .await
        .is(201);
    start(&app).await.refuses(422, "`pumps`");
}

#[tokio::test]
async fn deleting_either_domain_meanwhile_ends_safely() {
    for (deleted, rows_left) in [("acme", 3), ("beta", 0)] {
        let app = two_domains().await;
        start(&app).await.is(202);
        app.delete(&format!("/v1/domains/{deleted}")).await.is(202);
        app.settle().await;
        assert_eq!(app.items("domains").await.len(), 1);
        assert_eq!(app.items("metrics").await.len(), rows_left);
        if rows_left > 0 {
            assert_eq!(values(&app, MOVED).await, json!([0, 1, 2]));
        }
    }
}
