//! Signing in with passwords and links, and how sessions end.

pub mod invitations;
mod issuers;
pub mod oidc;
mod overwrites;
mod token_endpoint;
mod tokens;
mod usernames;

use crate::support::*;

const PASSWORD: &str = "correct horse";

async fn sign_in(app: &App, username: &str, password: &str) -> Reply {
    app.without_token()
        .post(
            "/v1/sessions",
            json!({"username": username, "password": password}),
        )
        .await
}

/// A client with the token from a 201 reply.
fn client_from(app: &App, reply: Reply) -> Client {
    app.with_token(reply.is(201)["token"].as_str().unwrap())
}

/// An installation with the viewer `ada`, who has a password. The client has her API token.
async fn with_ada() -> (App, Client) {
    let app = App::with_domain().await;
    let script = app.member("acme", "ada", "viewer").await;
    script
        .put("/v1/users/ada/password", json!({"password": "short"}))
        .await
        .refuses(422, "8 to 256");
    script
        .put("/v1/users/ada/password", json!({"password": PASSWORD}))
        .await
        .is(204);
    (app, script)
}

#[tokio::test]
async fn a_session_ends_on_expiry_sign_out_or_a_password_change() {
    let (app, script) = with_ada().await;
    let stored = app
        .items("users")
        .await
        .into_iter()
        .find_map(|mut user| user.remove("$password"))
        .unwrap();
    assert!(
        stored
            .as_s()
            .unwrap()
            .starts_with("$argon2id$v=19$m=19456,t=2,p=1$")
    );
    assert!(!app.get("/v1/users").await.text().contains("argon"));
    let first = client_from(&app, sign_in(&app, "ada", PASSWORD).await);
    let second = client_from(&app, sign_in(&app, "ada", PASSWORD).await);
    first.delete("/v1/me/token").await.is(204);
    first.get("/v1/me").await.is(401);
    second.get("/v1/domains/acme").await.is(200);
    assert_eq!(second.all("/v1/users/ada/tokens").await.len(), 1);
    for (current, status) in [(None, 422), (Some("wrong one"), 422), (Some(PASSWORD), 204)] {
        second
            .put(
                "/v1/users/ada/password",
                json!({"current": current, "password": "another one"}),
            )
            .await
            .is(status);
    }
    app.advance(5);
    second.get("/v1/domains/acme").await.is(401);
    script.get("/v1/domains/acme").await.is(200);
    sign_in(&app, "ada", PASSWORD).await.is(401);
    let third = client_from(&app, sign_in(&app, "ada", "another one").await);
    for (seconds, status) in [(14 * 86_400 - 1, 200), (1, 401)] {
        app.advance(seconds);
        third.get("/v1/me").await.is(status);
    }
}

#[tokio::test]
async fn password_guesses_are_rate_limited_alike_for_known_and_unknown_users() {
    let (mut app, _) = with_ada().await;
    let mut seen = Vec::new();
    for username in ["ada", "nobody", "admin"] {
        let mut replies = Vec::new();
        for seconds in [0, 0, 0, 0, 0, 0, 2, 3, 1] {
            app.advance(seconds);
            app.restart();
            let reply = sign_in(&app, username, "a wrong one").await;
            replies.push((
                reply.status,
                reply.headers.get("retry-after").cloned(),
                reply.json,
            ));
        }
        seen.push(replies);
    }
    assert_eq!(
        Vec::from_iter(seen[0].iter().map(|reply| reply.0)),
        [401, 401, 401, 401, 401, 429, 401, 429, 401]
    );
    assert!(seen[0] == seen[1] && seen[0] == seen[2]);
    sign_in(&app, "ada", PASSWORD).await.is(201);
    let at_once =
        futures_util::future::join_all((0..20).map(|_| sign_in(&app, "ada", "a wrong one"))).await;
    assert!(at_once.iter().filter(|reply| reply.status == 401).count() <= 5);
}

#[tokio::test]
async fn a_reset_link_works_once_for_a_day_and_for_its_own_user() {
    let (app, _) = with_ada().await;
    let old = client_from(&app, sign_in(&app, "ada", PASSWORD).await);
    let at_host = app
        .with_header("host", "iot.example.com")
        .with_header("x-forwarded-proto", "https");
    let issue = async || {
        at_host.post("/v1/users/ada/reset-link", "").await.is(201)["link"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let follow = async |link: &str, password: Option<&str>| {
        app.without_token()
            .post("/v1/sessions", json!({"link": link, "password": password}))
            .await
    };
    let link = issue().await;
    let other = issue().await;
    assert!(link.starts_with("https://iot.example.com/#/reset/tsl_"));
    app.with_token(link.rsplit('/').next().unwrap())
        .get("/v1/me")
        .await
        .is(401);
    follow(&link, Some("short")).await.is(422);
    client_from(&app, follow(&link, Some("a new password")).await)
        .get("/v1/me")
        .await
        .has(json!({"username": "ada"}));
    for spent in [&link, &other] {
        follow(spent, None)
            .await
            .refuses(401, "used or has expired");
    }
    old.get("/v1/me").await.is(401);
    sign_in(&app, "ada", "a new password").await.is(201);

    let late = issue().await;
    let orphan = (app.advance(86_400), issue().await).1;
    follow(&late, None).await.is(401);
    app.delete("/v1/users/ada").await.is(202);
    follow(&orphan, None).await.is(401);
    sign_in(&app, "ada", "a new password").await.is(401);
}
