//! Creating and suspending domains, and their keys.

use crate::support::*;

#[tokio::test]
async fn a_domain_needs_only_its_name() {
    let app = App::with_domain().await;
    let defaults = json!({"timezone": "UTC", "auto_create_things": true, "earliest": "2000-01-02T00:00:00Z", "max_future": "1h"});
    app.get("/v1/domains/acme").await.has(defaults.clone());
    app.get("/v1/domains/acme/memberships")
        .await
        .has(json!({"items": [{"username": "admin", "role": "admin"}]}));
    app.post("/v1/domains", json!({"domain": "acme"}))
        .await
        .refuses(409, "exists already");

    let settings = json!({"timezone": "Asia/Tokyo", "auto_create_things": false, "earliest": "1990-01-01", "max_future": "2d"});
    app.patch("/v1/domains/acme", settings)
        .await
        .has(json!({"timezone": "Asia/Tokyo", "earliest": "1990-01-01T00:00:00Z"}));
    let reset =
        json!({"timezone": null, "auto_create_things": null, "earliest": null, "max_future": null});
    app.patch("/v1/domains/acme", reset).await.has(defaults);
}

#[tokio::test]
async fn the_first_admin_can_be_someone_else() {
    let app = App::new().await;
    app.post("/v1/domains", json!({"domain": "acme", "admin": "boss"}))
        .await
        .refuses(422, "no user `boss`");
    let boss = app.user("boss").await;
    app.post("/v1/domains", json!({"domain": "acme", "admin": "boss"}))
        .await
        .is(201);
    boss.get("/v1/domains/acme/memberships")
        .await
        .has(json!({"items": [{"username": "boss", "role": "admin"}]}));
}

#[tokio::test]
async fn a_suspended_domain_keeps_its_history_and_takes_no_readings() {
    let app = App::with_domain().await;
    let boss = app.member("acme", "boss", "admin").await;
    boss.post(METRICS, json!({"v": 1})).await.is(200);
    boss.patch("/v1/domains/acme", json!({"suspended": true}))
        .await
        .refuses(403, "`suspended`");
    app.patch("/v1/domains/acme", json!({"suspended": true}))
        .await
        .is(200);
    app.advance(5);
    boss.post(METRICS, json!({"v": 2}))
        .await
        .refuses(403, "suspended");
    boss.get(METRICS).await.has(json!({"items": [{"v": 1}]}));
    app.patch("/v1/domains/acme", json!({"suspended": false}))
        .await
        .is(200);
    boss.post(METRICS, json!({"v": 2})).await.is(200);
}

#[tokio::test]
async fn domain_keys_are_listed_without_their_secrets_and_revoked() {
    let app = App::with_domain().await;
    app.post("/v1/domains/acme/keys", json!({"name": "gateway"}))
        .await
        .refuses(422, "`role`");
    let key = app
        .post(
            "/v1/domains/acme/keys",
            json!({"role": "ingest", "name": "gateway"}),
        )
        .await
        .is(201);
    app.get("/v1/domains/acme/keys")
        .await
        .has(json!({"items": [{"role": "ingest", "name": "gateway", "token": null}]}));
    app.delete(&format!(
        "/v1/domains/acme/keys/{}",
        key["id"].as_str().unwrap()
    ))
    .await
    .is(204);
    app.get("/v1/domains/acme/keys")
        .await
        .has(json!({"items": []}));
    app.with_token(key["token"].as_str().unwrap())
        .post(METRICS, json!({"v": 1}))
        .await
        .is(401);
}
