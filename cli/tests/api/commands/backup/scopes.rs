//! A restore gives no member more than the backup does.

use super::two_installations;
use crate::support::*;

#[tokio::test]
async fn members_are_restored_with_their_scopes() {
    let (old, new) = two_installations().await;
    let scoped =
        json!({"role": "editor", "scope": {"things": ["t1"], "from": "2025-06-01T00:00:00Z"}});
    old.member_with("acme", "ada", scoped.clone()).await;
    old.member("acme", "bob", "viewer").await;
    old.user("eve").await;
    let damaged =
        json!({"domain": "acme", "username": "eve", "role": "viewer", "scope": {"things": 7}});
    old.put_item("memberships", damaged).await;
    old.back_up_to(&new, "b").await;

    new.ok("restore b", &["eve is left out"]).await;
    new.get("/v1/domains/acme/memberships/ada")
        .await
        .has(scoped);
    new.get("/v1/domains/acme/memberships/eve").await.is(404);
    // One user for both would be an editor of the whole domain.
    new.fails(
        "restore b -d merged --member ada=bob",
        &["cannot hold the rights of both"],
    )
    .await;
    new.get("/v1/domains/merged").await.is(404);
}
