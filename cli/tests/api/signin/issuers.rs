//! What happens to keys and invitations when their issuer stops being an admin or an operator.

use super::{PASSWORD, client_from};
use crate::support::*;

const KEYS: &str = "/v1/domains/acme/keys";
const INVITATIONS: &str = "/v1/domains/acme/invitations";
const BOSS: &str = "/v1/domains/acme/memberships/boss";

async fn with_boss() -> (App, Client) {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let boss = app.member("acme", "boss", "admin").await;
    (app, boss)
}

/// Takes the admin role from `boss`, and returns the reply's `left_behind`.
async fn remove_admin_rights(app: &App, how: &str) -> Value {
    let reply = match how {
        "remove" => app.delete(BOSS).await,
        "demote" => app.put(BOSS, json!({"role": "editor"})).await,
        _ => app.delete("/v1/users/boss").await,
    };
    assert!(reply.status < 300, "{}", reply.text());
    app.advance(5);
    reply["left_behind"].clone()
}

async fn invite(issuer: &Client) -> Value {
    json!({"link": issuer.post(INVITATIONS, json!({"role": "admin"})).await.is(201)["link"]})
}

async fn preview(app: &App, invitation: &Value) -> Reply {
    app.without_token()
        .post("/v1/invitations/preview", invitation)
        .await
}

async fn id_of(key: &Client) -> String {
    key.get("/v1/me").await.is(200)["token"]["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// Removes the attribute at `path` from a token's item, because the first release did not store it.
async fn forget_issuer(app: &App, id: &str, path: &str) {
    let key = aws_sdk_dynamodb::types::AttributeValue::S(id.into());
    let update = app
        .dynamodb
        .update_item()
        .table_name(app.table("tokens"))
        .key("id", key);
    update
        .update_expression(format!("REMOVE {path}"))
        .send()
        .await
        .unwrap();
    app.advance(5);
}

#[tokio::test]
async fn an_invitation_is_void_for_good_once_its_issuer_is_no_admin() {
    for how in ["remove", "demote", "delete"] {
        let (app, boss) = with_boss().await;
        let key = client_from(&app, boss.post(KEYS, json!({"role": "admin"})).await);
        let invitations = [invite(&boss).await, invite(&key).await];
        assert_eq!(app.all(INVITATIONS).await.len(), 2);
        remove_admin_rights(&app, how).await;
        assert!(app.all(INVITATIONS).await.is_empty());
        for invitation in &invitations {
            let body = json!({"link": invitation["link"], "username": "eve", "password": PASSWORD});
            app.without_token()
                .post("/v1/invitations/accept", body)
                .await
                .refuses(404, "no longer an admin");
            assert_eq!(
                boss.post("/v1/invitations/accept", invitation).await.status,
                if how == "delete" { 401 } else { 404 }
            );
        }

        app.settle().await;
        app.post("/v1/users", json!({"username": "boss"})).await;
        assert!(app.put(BOSS, json!({"role": "admin"})).await.status < 300);
        app.post(&format!("{KEYS}/{}/takeover", id_of(&key).await), "")
            .await
            .is(200);
        for invitation in &invitations {
            preview(&app, invitation).await.is(404);
        }
    }
}

#[tokio::test]
async fn an_invitation_ends_with_the_key_that_issued_it() {
    let (app, _) = with_boss().await;
    let key = app.key(KEYS, json!({"role": "admin"})).await;
    let invitation = invite(&key).await;
    preview(&app, &invitation).await.is(200);
    key.delete("/v1/me/token").await.is(204);
    preview(&app, &invitation).await.is(404);
}

#[tokio::test]
async fn an_invitation_of_the_first_release_goes_by_its_issuer_s_name() {
    let (app, boss) = with_boss().await;
    let issued = boss
        .post(INVITATIONS, json!({"role": "admin"}))
        .await
        .is(201);
    forget_issuer(&app, issued["id"].as_str().unwrap(), "good_for.issuer").await;
    let invitation = json!({"link": issued["link"]});
    preview(&app, &invitation).await.is(200);
    app.delete(BOSS).await.is(204);
    preview(&app, &invitation).await.is(404);
}

#[tokio::test]
async fn a_former_admin_s_keys_only_write_readings_until_they_are_taken_over() {
    for how in ["remove", "demote", "delete"] {
        let (app, boss) = with_boss().await;
        let admin = client_from(
            &app,
            boss.post(KEYS, json!({"role": "admin", "name": "script"}))
                .await,
        );
        let viewer = client_from(
            &app,
            admin
                .post(KEYS, json!({"role": "viewer", "name": "grafana"}))
                .await,
        );
        let device = client_from(&app, admin.post(&format!("{THING}/keys"), "").await);
        let created = client_from(
            &app,
            admin
                .post("/v1/domains/acme/things?keys=true", json!({"thing": "t2"}))
                .await,
        );
        let own_device = client_from(&app, boss.post(&format!("{THING}/keys"), "").await);
        let unrelated = app.key(KEYS, json!({"role": "viewer"})).await;
        let unrecorded = client_from(
            &app,
            boss.post(KEYS, json!({"role": "admin", "name": "old"}))
                .await,
        );
        forget_issuer(&app, &id_of(&unrecorded).await, "issuer").await;
        let channel = json!({"kind": "ntfy", "url": "http://127.0.0.1/never-used"});
        admin
            .put("/v1/domains/acme/channels/theirs", &channel)
            .await
            .is(201);
        app.put("/v1/domains/acme/channels/ours", &channel)
            .await
            .is(201);

        let left = remove_admin_rights(&app, how).await;
        let expected = json!([{
            "domain": "acme",
            "restricted_keys": [{"created_by": "boss"}, {"created_by": "boss"}],
            "keys_without_maker": [{"name": "old"}],
            "channels": ["theirs"],
        }]);
        assert!(contains(&left, &expected), "{left}");
        for key in [&admin, &viewer, &device] {
            key.get(METRICS).await.refuses(403, "take the key over");
            key.get("/v1/domains").await.is(403);
            key.get("/v1/alerts").await.is(403);
            key.get("/query?db=acme&q=SELECT+v+FROM+metrics")
                .await
                .is(403);
            key.get("/v1/me")
                .await
                .has(json!({"token": {"restricted": true}}));
        }
        created
            .get("/v1/domains/acme/things/t2/metrics")
            .await
            .is(403);
        admin
            .post(INVITATIONS, json!({"role": "admin"}))
            .await
            .is(403);
        for (key, status) in [(&admin, 200), (&device, 200), (&viewer, 403)] {
            key.post(METRICS, json!({"v": 2})).await.is(status);
        }
        for key in [&own_device, &unrelated, &unrecorded] {
            key.get(METRICS).await.is(200);
        }
        assert_eq!(
            app.all(KEYS)
                .await
                .iter()
                .filter(|key| key["restricted"] == true)
                .count(),
            2
        );

        let takeover = format!("{KEYS}/{}/takeover", id_of(&admin).await);
        unrecorded
            .post(&takeover, "")
            .await
            .refuses(403, "sign in as an admin");
        app.post("/v1/domains", json!({"domain": "rival"}))
            .await
            .is(201);
        app.post(&takeover.replace("acme", "rival"), "")
            .await
            .is(404);
        app.post(&takeover, "")
            .await
            .has(json!({"created_by": "admin", "restricted": null}));
        for (key, status) in [(&admin, 200), (&device, 200), (&viewer, 403)] {
            key.get(METRICS).await.is(status);
        }
    }
}

#[tokio::test]
async fn keys_follow_a_role_that_another_tool_changes() {
    let (app, boss) = with_boss().await;
    let key = client_from(&app, boss.post(KEYS, json!({"role": "viewer"})).await);
    for (role, status) in [("admin", 200), ("viewer", 403)] {
        app.put_item(
            "memberships",
            json!({"domain": "acme", "username": "boss", "role": role}),
        )
        .await;
        app.advance(5);
        key.get(METRICS).await.is(status);
    }
}

#[tokio::test]
async fn what_an_operator_issued_ends_with_their_demotion() {
    let (app, _) = with_boss().await;
    let operator = app.user("op").await;
    app.patch("/v1/users/op", json!({"operator": true}))
        .await
        .is(200);
    let reset = operator
        .post("/v1/users/admin/reset-link", "")
        .await
        .is(201);
    let invitation = invite(&operator).await;
    let key = client_from(&app, operator.post(KEYS, json!({"role": "viewer"})).await);
    key.get(METRICS).await.is(200);
    for is_operator in [false, true] {
        app.patch("/v1/users/op", json!({"operator": is_operator}))
            .await
            .is(200);
        app.advance(5);
        app.without_token()
            .post(
                "/v1/sessions",
                json!({"link": reset["link"], "password": PASSWORD}),
            )
            .await
            .is(401);
        preview(&app, &invitation).await.is(404);
        key.get(METRICS).await.is(403);
    }
}

#[tokio::test]
async fn writing_a_reading_does_not_read_the_key_s_maker() {
    let (app, boss) = with_boss().await;
    let key = client_from(&app, boss.post(KEYS, json!({"role": "editor"})).await);
    app.advance(5);
    assert_eq!(
        key.post(METRICS, json!({"v": 1})).await.is(200).cost()[2],
        2.0
    );
}

#[tokio::test]
async fn a_key_below_admin_learns_no_username() {
    let (app, boss) = with_boss().await;
    let key = client_from(&app, boss.post(KEYS, json!({"role": "editor"})).await);
    let thing_keys = format!("{THING}/keys");
    for reply in [
        key.get("/v1/me").await,
        key.post(&thing_keys, "").await,
        key.get(&thing_keys).await,
    ] {
        assert!(
            reply.status < 300 && !reply.text().contains("boss"),
            "{}",
            reply.text()
        );
    }
    app.get(&thing_keys)
        .await
        .has(json!({"items": [{"created_by": "boss"}]}));

    app.put(
        "/v1/domains/acme/rules/on",
        json!({"field": "v", "above": 0}),
    )
    .await
    .is(201);
    app.run_worker().await;
    let alerts = "/v1/domains/acme/alerts";
    let ack = format!(
        "{alerts}/{}/ack",
        app.all(alerts).await[0]["id"].as_str().unwrap()
    );
    boss.post(&ack, json!({"note": "seen"}))
        .await
        .has(json!({"acked_by": "boss"}));
    for reply in [
        key.get(alerts).await,
        key.get("/v1/alerts").await,
        key.post(&ack, "").await,
    ] {
        assert!(
            reply.text().contains("(user)") && !reply.text().contains("boss"),
            "{}",
            reply.text()
        );
    }
}
