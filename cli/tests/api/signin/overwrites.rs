//! What survives when a script overwrites a user, a domain or a thing with `put_item`.

use super::{PASSWORD, client_from, sign_in, with_ada};
use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things?keys=true";
const KEYS: &str = "/v1/domains/acme/things/t1/keys";

async fn put_thing(app: &App) {
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "t1", "name": "By script"}),
    )
    .await;
    app.advance(5);
}

async fn write(key: &Client) -> u16 {
    key.post(METRICS, json!({"v": 1})).await.status
}

/// Deletes the id records, which the first release did not write.
async fn drop_id_records(app: &App) {
    for item in app
        .items("tokens")
        .await
        .into_iter()
        .filter(|item| item.contains_key("current_id"))
    {
        app.delete_item("tokens", json!({"id": item["id"].as_s().unwrap()}))
            .await;
    }
}

#[tokio::test]
async fn an_overwritten_thing_keeps_its_keys_and_its_state() {
    for is_of_first_release in [false, true] {
        let app = App::with_domain().await;
        let old = app.key(THINGS, json!({"thing": "t1"})).await;
        app.patch(&format!("{THING}/state"), json!({"desired": {"on": true}}))
            .await
            .is(200);
        if is_of_first_release {
            drop_id_records(&app).await;
        }
        put_thing(&app).await;
        let new = app.key(KEYS, json!({})).await;
        assert_eq!([write(&old).await, write(&new).await], [200, 200]);
        old.get(&format!("{THING}/state"))
            .await
            .has(json!({"desired": {"on": true}}));

        let keys = app.all(&format!("{KEYS}?limit=1")).await;
        assert_eq!(keys.len(), 2);
        for key in keys {
            app.delete(&format!("{KEYS}/{}", key["id"].as_str().unwrap()))
                .await
                .is(204);
        }
        app.advance(5);
        assert_eq!([write(&old).await, write(&new).await], [401, 401]);
    }
}

#[tokio::test]
async fn the_keys_of_a_deleted_thing_never_come_back() {
    for origin in [
        "api",
        "script",
        "overwritten",
        "overwritten in the first release",
    ] {
        for is_purged in [false, true] {
            let app = App::with_domain().await;
            if origin == "script" {
                put_thing(&app).await;
            } else {
                app.post(METRICS, json!({"v": 1})).await.is(200);
            }
            let old = app.key(KEYS, json!({})).await;
            if origin.ends_with("release") {
                drop_id_records(&app).await;
            }
            if origin.starts_with("overwritten") {
                put_thing(&app).await;
            }
            app.delete(THING).await.is(202);
            if is_purged {
                app.settle().await;
            }
            put_thing(&app).await;
            let new = app.key(KEYS, json!({})).await;
            assert_eq!(
                [write(&old).await, write(&new).await],
                [401, 200],
                "{origin}"
            );
            app.settle().await;
            app.advance(5);
            assert_eq!(
                [write(&old).await, write(&new).await],
                [401, 200],
                "{origin}"
            );
            assert_eq!(app.all(KEYS).await.len(), 1);
        }
    }
}

#[tokio::test]
async fn a_key_that_was_used_after_a_script_deleted_its_thing_stays_invalid() {
    let app = App::with_domain().await;
    let old = app.key(THINGS, json!({"thing": "t1"})).await;
    app.delete_item("things", json!({"domain": "acme", "thing": "t1"}))
        .await;
    assert_eq!(write(&old).await, 401);
    put_thing(&app).await;
    assert_eq!(write(&old).await, 401);
}

#[tokio::test]
async fn an_overwritten_thing_is_the_last_that_the_api_created_under_its_name() {
    let app = App::with_domain().await;
    let state = format!("{THING}/state");
    let old = app.key(THINGS, json!({"thing": "t1"})).await;
    app.delete_item("things", json!({"domain": "acme", "thing": "t1"}))
        .await;
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    app.patch(&state, json!({"desired": {"on": true}}))
        .await
        .is(200);
    put_thing(&app).await;
    assert_eq!(write(&old).await, 401);
    app.get(&state).await.has(json!({"desired": {"on": true}}));
}

#[tokio::test]
async fn an_overwritten_user_keeps_tokens_memberships_and_password() {
    let (app, script) = with_ada().await;
    let session = client_from(&app, sign_in(&app, "ada", PASSWORD).await);
    app.put_item("users", json!({"username": "ada", "name": "By script"}))
        .await;
    app.advance(5);
    for caller in [
        &script,
        &session,
        &client_from(&app, sign_in(&app, "ada", PASSWORD).await),
    ] {
        caller.get("/v1/domains/acme").await.is(200);
        assert_eq!(
            column(&caller.all("/v1/domains").await, "domain"),
            json!(["acme"])
        );
    }
    script
        .put("/v1/users/ada/password", json!({"password": "another one"}))
        .await
        .refuses(422, "`current`");

    app.put("/v1/users/ada/password", json!({"password": "another one"}))
        .await
        .is(204);
    app.put_item("users", json!({"username": "ada"})).await;
    app.advance(5);
    script.get("/v1/me").await.is(401);
    session.get("/v1/me").await.is(401);
    sign_in(&app, "ada", PASSWORD).await.is(401);
    sign_in(&app, "ada", "another one").await.is(201);
}

#[tokio::test]
async fn a_deleted_user_whom_a_script_puts_back_has_nothing() {
    let (app, script) = with_ada().await;
    app.delete("/v1/users/ada").await.is(202);
    app.put_item("users", json!({"username": "ada"})).await;
    app.advance(5);
    script.get("/v1/me").await.is(401);
    sign_in(&app, "ada", PASSWORD).await.is(401);
    let new = app.key("/v1/users/ada/tokens", json!({})).await;
    new.get("/v1/domains/acme").await.is(404);
    app.settle().await;
    assert!(new.all("/v1/domains").await.is_empty());
}

#[tokio::test]
async fn an_overwritten_domain_keeps_its_keys_and_members() {
    let (app, member) = with_ada().await;
    let device = app.key(THINGS, json!({"thing": "t1"})).await;
    let viewer = app
        .key("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await;
    for status in [[200, 200, 200], [401, 401, 404]] {
        app.put_item("domains", json!({"domain": "acme"})).await;
        app.advance(5);
        assert_eq!(
            [
                write(&device).await,
                viewer.get(METRICS).await.status,
                member.get(METRICS).await.status
            ],
            status
        );
        app.delete("/v1/domains/acme").await.is(202);
    }
}

#[tokio::test]
async fn the_rules_of_an_overwritten_domain_go_on_firing() {
    for is_made_by_script in [false, true] {
        let app = App::new().await;
        if is_made_by_script {
            app.put_item("domains", json!({"domain": "acme"})).await;
        } else {
            app.post("/v1/domains", json!({"domain": "acme"}))
                .await
                .is(201);
        }
        app.put(
            "/v1/domains/acme/rules/warm",
            json!({"field": "v", "above": 8}),
        )
        .await
        .is(201);
        app.run_worker().await;
        app.put_item("domains", json!({"domain": "acme", "name": "By script"}))
            .await;
        app.advance(5);
        app.post(METRICS, json!({"v": 9})).await.is(200);
        app.run_worker().await;
        app.get("/v1/domains/acme/alerts")
            .await
            .has(json!({"items": [{"rule": "warm", "state": "firing"}]}));
    }
}
