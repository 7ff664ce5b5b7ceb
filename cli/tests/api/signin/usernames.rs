//! Usernames that differ only in case.

use shared::access::System;
use thingstead_worker::username_index;

use super::{PASSWORD, invitations::invite, sign_in};
use crate::support::*;

async fn join(app: &App, username: &str) -> Reply {
    let body =
        json!({"link": invite(app, "viewer").await, "username": username, "password": PASSWORD});
    app.without_token()
        .post("/v1/invitations/accept", body)
        .await
}

#[tokio::test]
async fn a_name_signs_in_and_is_taken_in_any_case() {
    let app = App::with_domain().await;
    join(&app, "Pat@Example.com").await.is(201);
    for other in ["pat@example.com", "PAT@example.com"] {
        sign_in(&app, other, PASSWORD)
            .await
            .is(201)
            .has(json!({"username": "Pat@Example.com"}));
        join(&app, other).await.refuses(409, "cannot be had");
        app.post("/v1/users", json!({"username": other}))
            .await
            .refuses(409, "only in case");
    }

    app.delete("/v1/users/Pat@Example.com").await.is(202);
    app.settle().await;
    assert!(
        !format!("{:?}", app.items("tokens").await)
            .to_lowercase()
            .contains("example.com")
    );
    join(&app, "pat@example.com").await.is(201);
}

#[tokio::test]
async fn users_that_another_tool_created_also_reserve_their_names() {
    let app = App::with_domain().await;
    for username in ["Ada", "bob", "Pat.Lee@example.com", "McDonald"] {
        app.put_item("users", json!({"username": username})).await;
    }
    for username in ["ada", "BoB", "pat.lee@example.com"] {
        app.post("/v1/users", json!({"username": username}))
            .await
            .refuses(409, "only in case");
    }
    username_index::index_if_due(
        &System::new(app.store("worker")),
        username_index::INDEX_INTERVAL,
    )
    .await;
    app.post("/v1/users", json!({"username": "mcdonald"}))
        .await
        .refuses(409, "only in case");
}

#[tokio::test]
async fn existing_users_that_differ_in_case_each_keep_their_own_spelling() {
    let app = App::new().await;
    for username in ["pAt", "pat"] {
        app.put_item("users", json!({"username": username})).await;
        app.put(
            &format!("/v1/users/{username}/password"),
            json!({"password": PASSWORD}),
        )
        .await
        .is(204);
    }
    for username in ["pAt", "pat"] {
        sign_in(&app, username, PASSWORD)
            .await
            .has(json!({"username": username}));
    }
    sign_in(&app, "PAT", PASSWORD).await.is(401);
}

#[tokio::test]
async fn only_one_of_several_concurrently_created_spellings_succeeds() {
    let app = App::new().await;
    let creates =
        ["pAt", "paT", "PaT"].map(|username| app.post("/v1/users", json!({"username": username})));
    let replies = futures_util::future::join_all(creates).await;
    assert_eq!(
        replies.iter().filter(|reply| reply.status == 201).count(),
        1
    );
}

#[tokio::test]
async fn other_spellings_give_no_further_guesses() {
    let app = App::with_domain().await;
    join(&app, "Pat").await.is(201);
    for name in [
        ["pat", "Pat", "pAt", "paT", "PAT", "PAt"],
        ["eve", "Eve", "eVe", "evE", "EVE", "EVe"],
    ] {
        for (spelling, status) in name.into_iter().zip([401, 401, 401, 401, 401, 429]) {
            sign_in(&app, spelling, "a wrong one").await.is(status);
        }
    }
}
