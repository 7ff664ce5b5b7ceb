//! Joining a domain through an invitation link.

use super::{PASSWORD, client_from, sign_in};
use crate::support::*;

const INVITATIONS: &str = "/v1/domains/acme/invitations";
const ACCEPT: &str = "/v1/invitations/accept";

/// Creates an invitation to `acme`, and returns its link.
pub async fn invite(app: &App, role: &str) -> Value {
    app.post(INVITATIONS, json!({"role": role})).await.is(201)["link"].clone()
}

async fn join(app: &App, link: &Value, username: &str) -> Reply {
    app.without_token()
        .post(
            ACCEPT,
            json!({"link": link, "username": username, "password": PASSWORD}),
        )
        .await
}

/// Accepts invitations as a new user and as existing users. Returns the installation, whose proxy
/// has recorded the IAM permissions that were used.
pub async fn join_both_ways() -> App {
    let app = App::with_domain().await;
    app.post("/v1/domains", json!({"domain": "rival"}))
        .await
        .is(201);
    let link = invite(&app, "viewer").await;
    app.without_token()
        .post("/v1/invitations/preview", json!({"link": link}))
        .await
        .has(json!({"domain": "acme", "role": "viewer"}));
    app.post(ACCEPT, json!({"link": link}))
        .await
        .refuses(409, "stays good");
    let ada = client_from(&app, join(&app, &link, "ada").await);
    assert_eq!(
        column(&ada.all("/v1/domains").await, "domain"),
        json!(["acme"])
    );
    ada.post("/v1/domains/acme/things", json!({"thing": "t"}))
        .await
        .is(403);
    sign_in(&app, "ada", PASSWORD).await.is(201);
    join(&app, &link, "eve")
        .await
        .refuses(404, "used, revoked or expired");

    let bob = app.member("rival", "bob", "viewer").await;
    for (user, role) in [(&bob, "editor"), (&ada, "admin")] {
        user.post(ACCEPT, json!({"link": invite(&app, role).await}))
            .await
            .is(201)
            .has(json!({"role": role, "token": null}));
    }
    let members = app.all("/v1/domains/acme/memberships").await;
    assert_eq!(
        column(&members, "role"),
        json!(["admin", "admin", "editor"])
    );
    assert_eq!(
        column(
            &app.all("/v1/domains/acme/audit?action=invitation.accepted")
                .await,
            "actor"
        ),
        json!(["ada", "bob", "ada"])
    );
    assert!(app.all(INVITATIONS).await.is_empty());
    app
}

#[tokio::test]
async fn a_person_joins_as_a_new_or_an_existing_user() {
    join_both_ways().await;
}

#[tokio::test]
async fn only_one_of_several_concurrent_uses_of_a_link_succeeds() {
    let app = App::with_domain().await;
    let link = invite(&app, "viewer").await;
    let replies =
        futures_util::future::join_all(["a", "b", "c"].map(|username| join(&app, &link, username)))
            .await;
    assert_eq!(
        replies.iter().filter(|reply| reply.status == 201).count(),
        1
    );
    assert_eq!(app.all("/v1/users").await.len(), 2);
}

#[tokio::test]
async fn a_link_stops_working_when_it_expires_is_revoked_or_its_domain_is_deleted() {
    let app = App::with_domain().await;
    app.post("/v1/domains", json!({"domain": "rival"}))
        .await
        .is(201);
    let late = invite(&app, "viewer").await;
    app.advance(7 * 86_400);
    let revoked = app
        .post(INVITATIONS, json!({"role": "viewer", "name": "Ada"}))
        .await
        .is(201);
    app.get(INVITATIONS)
        .await
        .has(json!({"items": [{"name": "Ada", "created_by": "admin", "link": null}]}));
    assert!(app.all("/v1/domains/acme/keys").await.is_empty());
    app.with_token(revoked["token"].as_str().unwrap())
        .get("/v1/domains/acme")
        .await
        .is(401);
    for (domain, status) in [("rival", 404), ("acme", 204)] {
        app.delete(&format!(
            "/v1/domains/{domain}/invitations/{}",
            revoked["id"].as_str().unwrap()
        ))
        .await
        .is(status);
    }
    for link in [&late, &revoked["link"]] {
        join(&app, link, "ada").await.is(404);
    }
    let orphan = invite(&app, "admin").await;
    app.delete("/v1/domains/acme").await.is(202);
    join(&app, &orphan, "ada").await.is(404);
}

#[tokio::test]
async fn a_newcomer_gets_no_name_that_has_rights_and_cannot_try_many() {
    let app = App::with_domain().await;
    app.put_item(
        "memberships",
        json!({"domain": "acme", "username": "boss", "role": "admin"}),
    )
    .await;
    let link = invite(&app, "viewer").await;
    app.without_token()
        .post(
            ACCEPT,
            json!({"link": link, "username": "eve", "password": PASSWORD, "operator": true}),
        )
        .await
        .is(422);
    for username in ["boss", "admin", "admin", "admin", "admin"] {
        join(&app, &link, username)
            .await
            .refuses(409, "cannot be had");
    }
    join(&app, &link, "eve").await.is(429);
    app.advance(2);
    client_from(&app, join(&app, &link, "eve").await)
        .get("/v1/me")
        .await
        .has(json!({"operator": false}));
}
