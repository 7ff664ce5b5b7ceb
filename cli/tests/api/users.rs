//! Users, the operator flag and API tokens.

use crate::support::*;

#[tokio::test]
async fn a_user_is_created_read_and_changed() {
    let app = App::new().await;
    let user = json!({"username": "a+b@example.com", "name": "A", "email": "a@example.com", "preferences": {"ui": {"dark": true}}});
    app.post("/v1/users", &user)
        .await
        .is(201)
        .has(user.clone())
        .has(json!({"joined": NOW, "operator": false}));
    app.post("/v1/users", &user)
        .await
        .refuses(409, "exists already");

    let patch = json!({"name": null, "preferences": {"ui": {"rows": 50}}});
    app.patch("/v1/users/a+b@example.com", patch).await.is(200);
    let changed = json!({"name": null, "email": "a@example.com", "preferences": {"ui": {"dark": true, "rows": 50}}});
    app.get("/v1/users/a%2Bb%40example.com").await.has(changed);
    app.patch("/v1/users/a+b@example.com", json!({"joined": "2001-01-01"}))
        .await
        .refuses(422, "`joined`");
}

#[tokio::test]
async fn users_are_listed_page_by_page() {
    let app = App::new().await;
    for name in ["a", "b", "c", "d"] {
        app.user(name).await;
    }
    app.delete("/v1/users/c").await.is(202);
    let mut names = app.all("/v1/users?limit=2").await;
    names.sort_by_key(|user| user["username"].to_string());
    assert_eq!(column(&names, "username"), json!(["a", "admin", "b", "d"]));
}

#[tokio::test]
async fn only_another_operator_changes_the_operator_flag() {
    let app = App::new().await;
    let user = app.user("u").await;
    user.patch("/v1/users/u", json!({"operator": true}))
        .await
        .refuses(403, "`operator`");
    user.patch("/v1/users/u", json!({"operator": false, "name": "U"}))
        .await
        .is(200);
    app.patch("/v1/users/admin", json!({"operator": null}))
        .await
        .refuses(409, "another operator");
    app.delete("/v1/users/admin")
        .await
        .refuses(409, "another operator");
    app.patch("/v1/users/u", json!({"operator": true}))
        .await
        .is(200);
    user.post("/v1/domains", json!({"domain": "mine"}))
        .await
        .is(201);
}

#[tokio::test]
async fn a_refusal_does_not_tell_whether_a_user_exists() {
    let app = App::with_domain().await;
    let admin = app.member("acme", "boss", "admin").await;
    app.user("real").await;
    for (method, path, body) in [
        ("GET", "/v1/users/", ""),
        (
            "PUT",
            "/v1/domains/acme/memberships/",
            r#"{"role": "viewer"}"#,
        ),
    ] {
        let ask = async |name| {
            admin
                .send(method, &format!("{path}{name}"), body)
                .await
                .is(403)
                .json
        };
        assert_eq!(ask("real").await, ask("imaginary").await);
    }
}

#[tokio::test]
async fn a_token_is_shown_once_notes_its_last_day_and_expires() {
    let app = App::new().await;
    app.post("/v1/users", json!({"username": "u"}))
        .await
        .is(201);
    let issued = app
        .post(
            "/v1/users/u/tokens",
            json!({"name": "laptop", "expires_in": "2d"}),
        )
        .await
        .is(201);
    let token = issued["token"].as_str().unwrap();
    assert!(token.starts_with("tsu_") && token.len() == 68);
    assert!(!format!("{:?}", app.items("tokens").await).contains(&token[4..]));
    let listed = json!({"id": issued["id"], "name": "laptop", "expires": "2025-11-22T12:00:00Z", "last_used": null, "token": null});
    app.get("/v1/users/u/tokens")
        .await
        .has(json!({"items": [listed]}));

    app.advance(86_400);
    let user = app.with_token(token);
    assert!(
        user.get("/v1/me")
            .await
            .has(json!({"kind": "user", "username": "u"}))
            .cost()[1]
            > 0.0
    );
    assert_eq!(user.get("/v1/me").await.cost()[1], 0.0);
    app.get("/v1/users/u/tokens")
        .await
        .has(json!({"items": [{"last_used": "2025-11-21"}]}));
    app.advance(86_400);
    user.get("/v1/me").await.refuses(401, "expired");
}

#[tokio::test]
async fn a_token_of_any_kind_revokes_itself_everywhere_within_five_seconds() {
    let app = App::with_domain().await;
    let thing_key = app
        .key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await;
    thing_key
        .get("/v1/me")
        .await
        .has(json!({"kind": "thing_key", "domain": "acme", "thing": "t1"}));
    let domain_key = app
        .key("/v1/domains/acme/keys", json!({"role": "editor"}))
        .await;
    domain_key
        .get("/v1/me")
        .await
        .has(json!({"kind": "domain_key", "domain": "acme", "role": "editor"}));
    for caller in [
        thing_key,
        domain_key,
        app.member("acme", "u", "viewer").await,
    ] {
        caller.get(METRICS).await.is(200);
        caller.delete("/v1/me/token").await.is(204);
        app.advance(5);
        caller.get(METRICS).await.is(401);
    }
}

#[tokio::test]
async fn when_two_operators_demote_each_other_concurrently_one_remains() {
    let app = App::new().await;
    let other = app.user("other").await;
    app.patch("/v1/users/other", json!({"operator": true}))
        .await
        .is(200);
    let demote = json!({"operator": false});
    let (first, second) = tokio::join!(
        app.patch("/v1/users/other", &demote),
        other.patch("/v1/users/admin", &demote)
    );
    assert!((first.status == 200) != (second.status == 200));
    assert_eq!(
        app.items("users")
            .await
            .iter()
            .filter(|user| user["operator"].as_bool() == Ok(&true))
            .count(),
        1
    );
}
