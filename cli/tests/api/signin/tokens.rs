//! When a user's API tokens stop working.

use super::{PASSWORD, client_from, sign_in, with_ada};
use crate::support::*;

const TOKENS: &str = "/v1/users/ada/tokens";

#[tokio::test]
async fn a_reset_ends_the_user_s_api_tokens() {
    for by_link in [true, false] {
        let (app, script) = with_ada().await;
        let before = app.items("tokens").await;
        if by_link {
            let link = app.post("/v1/users/ada/reset-link", "").await.is(201);
            app.without_token()
                .post(
                    "/v1/sessions",
                    json!({"link": link["link"], "password": "a new one"}),
                )
                .await
                .is(201);
        } else {
            app.put("/v1/users/ada/password", json!({"password": "a new one"}))
                .await
                .is(204);
        }
        assert!(app.all(TOKENS).await.is_empty());
        // Put the tokens back, as if the reset had missed them because the index was behind.
        for item in before.into_iter().filter(|item| item.contains_key("owner")) {
            app.dynamodb
                .put_item()
                .table_name(app.table("tokens"))
                .set_item(Some(item))
                .send()
                .await
                .unwrap();
        }
        app.advance(5);
        script.get("/v1/me").await.is(401);
        let session = client_from(&app, sign_in(&app, "ada", "a new one").await);
        client_from(&app, session.post(TOKENS, "").await)
            .get("/v1/domains/acme")
            .await
            .is(200);
    }
}

#[tokio::test]
async fn an_api_token_issues_no_user_token_that_outlives_it() {
    let (app, _) = with_ada().await;
    let in_an_hour = json!({"expires": "2025-11-20T13:00:00Z"});
    let short = app.key(TOKENS, json!({"expires_in": "1h"})).await;
    let operator = app
        .key("/v1/users/admin/tokens", json!({"expires_in": "1h"}))
        .await;
    for caller in [&short, &operator] {
        caller.post(TOKENS, "").await.has(in_an_hour.clone());
        caller
            .post(TOKENS, json!({"expires_in": "1y"}))
            .await
            .has(in_an_hour.clone());
        caller
            .post(TOKENS, json!({"expires_in": "1m"}))
            .await
            .has(json!({"expires": "2025-11-20T12:01:00Z"}));
    }
    operator
        .put("/v1/users/admin/password", json!({"password": PASSWORD}))
        .await
        .refuses(403, "expires");

    let session = client_from(&app, sign_in(&app, "ada", PASSWORD).await);
    session
        .post(TOKENS, "")
        .await
        .is(201)
        .has(json!({"expires": null}));
    operator
        .post("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await
        .is(201)
        .has(json!({"expires": null}));
}
