//! Which users a restore makes members of the domain and recipients of its mail channels.

use super::{Shell, two_installations};
use crate::support::*;

async fn members(shell: &Shell, domain: &str) -> Vec<String> {
    let members = shell
        .all(&format!("/v1/domains/{domain}/memberships"))
        .await;
    let describe =
        |member: &Value| format!("{} {}", member["username"], member["role"]).replace('"', "");
    members.iter().map(describe).collect()
}

/// Adds `ada` and `bob` to `acme`, with the mail channel `mail` to both and the rule `r` that
/// notifies it.
async fn add_mail_channel(shell: &Shell) {
    for username in ["ada", "bob"] {
        shell.member("acme", username, "editor").await;
        shell
            .patch(
                &format!("/v1/users/{username}"),
                json!({"email": format!("{username}@example.com")}),
            )
            .await
            .is(200);
    }
    shell
        .put(
            "/v1/domains/acme/channels/mail",
            json!({"kind": "email", "to": ["ada", "bob"]}),
        )
        .await
        .is(201);
    shell
        .put(
            "/v1/domains/acme/rules/r",
            json!({"field": "v", "above": 8, "channels": ["mail"]}),
        )
        .await
        .is(201);
}

#[tokio::test]
async fn a_stranger_with_a_member_s_name_and_address_gets_nothing_until_mapped() {
    let (old, new) = two_installations().await;
    add_mail_channel(&old).await;
    old.back_up_to(&new, "b").await;
    let stranger = new.user("bob").await;
    stranger
        .patch("/v1/users/bob", json!({"email": "bob@example.com"}))
        .await
        .is(200);

    new.ok(
        "restore b",
        &["may be another person: bob (editor)", "--member OLD=NEW"],
    )
    .await;
    stranger.get("/v1/domains/acme").await.is(404);
    assert_eq!(members(&new, "acme").await, ["ada editor", "admin admin"]);
    new.get("/v1/domains/acme/channels/mail")
        .await
        .has(json!({"to": ["ada"]}));

    new.fails("restore b -d mapped --member bob=robert", &["no such user"])
        .await;
    new.fails("restore b -d mapped --member rob=bob", &["no member `rob`"])
        .await;
    new.user("robert").await;
    new.ok("restore b -d mapped --member bob=robert", &["Members: 3"])
        .await;
    assert_eq!(
        members(&new, "mapped").await,
        ["ada editor", "admin admin", "robert editor"]
    );
    new.get("/v1/domains/mapped/channels/mail")
        .await
        .has(json!({"to": ["ada", "robert"]}));
}

#[tokio::test]
async fn a_member_is_recognised_on_either_installation_unless_the_name_was_reused() {
    let (old, new) = two_installations().await;
    old.member("acme", "ada", "admin").await;
    old.member("acme", "bob", "viewer").await;
    old.back_up_to(&new, "b").await;
    old.delete("/v1/users/bob").await.is(202);
    old.settle().await;
    old.user("bob").await;
    old.ok("restore b -d copy", &["bob (viewer)"]).await;
    assert_eq!(members(&old, "copy").await, ["ada admin", "admin admin"]);

    new.ok("restore b", &["Created the user ada"]).await;
    new.back_up_to(&old, "back").await;
    old.ok("restore back -d back", &["bob (viewer)"]).await;
    assert_eq!(members(&old, "back").await, ["ada admin", "admin admin"]);
}

#[tokio::test]
async fn the_caller_is_the_admin_where_the_backup_s_only_admin_is_unproven() {
    let (old, new) = two_installations().await;
    old.member("acme", "ada", "admin").await;
    old.put(
        "/v1/domains/acme/memberships/admin",
        json!({"role": "viewer"}),
    )
    .await
    .is(200);
    old.back_up_to(&new, "b").await;
    new.user("ada").await;
    new.ok("restore b", &["ada (admin)"]).await;
    assert_eq!(members(&new, "acme").await, ["admin admin"]);
}

#[tokio::test]
async fn a_mail_channel_loses_only_the_recipient_who_has_left() {
    let (old, new) = two_installations().await;
    add_mail_channel(&old).await;
    old.delete("/v1/domains/acme/memberships/bob").await.is(204);
    old.back_up_to(&new, "b").await;
    new.ok("restore b", &["without its recipient bob"]).await;
    new.get("/v1/domains/acme/channels/mail")
        .await
        .has(json!({"to": ["ada"]}));
    new.get("/v1/domains/acme/rules/r")
        .await
        .has(json!({"channels": ["mail"]}));
}

#[tokio::test]
async fn recipients_stay_where_the_backup_could_not_read_their_addresses() {
    let (mut old, new) = two_installations().await;
    add_mail_channel(&old).await;
    old.token = old
        .key("/v1/domains/acme/keys", json!({"role": "admin"}))
        .await
        .token
        .unwrap();
    old.back_up_to(&new, "b").await;
    new.ok(
        "restore b",
        &["emails ada once that user has an email address"],
    )
    .await;
    new.get("/v1/domains/acme/channels/mail")
        .await
        .has(json!({"to": ["ada", "bob"]}));
    new.get("/v1/domains/acme/rules/r")
        .await
        .has(json!({"channels": ["mail"]}));
}

#[tokio::test]
async fn a_channel_s_roles_and_headers_are_restored() {
    let (old, new) = two_installations().await;
    let channels = [
        ("staff", json!({"kind": "email", "roles": ["responder"]})),
        (
            "hook",
            json!({"kind": "webhook", "url": "https://example.invalid/", "headers": {"X-Key": "k"}}),
        ),
    ];
    let path = |name: &str| format!("/v1/domains/acme/channels/{name}");
    for (name, channel) in &channels {
        old.put(&path(name), channel).await.is(201);
    }
    old.back_up_to(&new, "b").await;
    new.ok("restore b", &["reaches nobody yet"]).await;
    for (name, channel) in channels {
        new.get(&path(name)).await.has(channel);
    }
}
