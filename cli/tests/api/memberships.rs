//! Members' roles, and the rule that a domain keeps at least one admin.

use std::sync::Arc;

use tokio::sync::Barrier;

use crate::support::{proxy::DbReply, *};

const MEMBERS: &str = "/v1/domains/acme/memberships";

#[tokio::test]
async fn a_new_role_works_at_once_and_a_removal_within_five_seconds() {
    let app = App::with_domain().await;
    let user = app.member("acme", "u", "viewer").await;
    user.post(METRICS, json!({"v": 1}))
        .await
        .refuses(403, "`editor`");
    app.put(&format!("{MEMBERS}/u"), json!({"role": "editor"}))
        .await
        .is(200);
    user.post(METRICS, json!({"v": 1})).await.is(200);
    user.get("/v1/users/u/memberships")
        .await
        .has(json!({"items": [{"domain": "acme", "role": "editor"}]}));

    app.delete(&format!("{MEMBERS}/u")).await.is(204);
    app.advance(5);
    user.get(METRICS).await.refuses(404, "no such domain");
    app.delete(&format!("{MEMBERS}/u"))
        .await
        .refuses(404, "no such membership");
    app.put(&format!("{MEMBERS}/nobody"), json!({"role": "viewer"}))
        .await
        .refuses(404, "no such user");
}

#[tokio::test]
async fn the_last_admin_cannot_leave_step_down_or_be_deleted() {
    let app = App::with_domain().await;
    let boss = app.member("acme", "boss", "admin").await;
    app.delete(&format!("{MEMBERS}/admin")).await.is(204);
    boss.delete(&format!("{MEMBERS}/boss"))
        .await
        .refuses(409, "only admin");
    boss.put(&format!("{MEMBERS}/boss"), json!({"role": "editor"}))
        .await
        .refuses(409, "only admin");
    app.delete("/v1/users/boss")
        .await
        .refuses(409, "only admin of `acme`");

    app.member("acme", "heir", "admin").await;
    app.delete("/v1/users/boss").await.is(202);
    app.get(MEMBERS)
        .await
        .has(json!({"items": [{"username": "heir"}]}));
}

#[tokio::test]
async fn when_two_admins_remove_each_other_concurrently_one_remains() {
    let app = App::with_domain().await;
    let a = app.member("acme", "a", "admin").await;
    let b = app.member("acme", "b", "admin").await;
    app.delete(&format!("{MEMBERS}/admin")).await.is(204);
    // Neither writes until both have read.
    let barrier = Arc::new(Barrier::new(2));
    app.proxy.hook(move |call| {
        let barrier = barrier.clone();
        async move {
            if call.is("DeleteItem", "memberships") {
                barrier.wait().await;
            }
            call.forward().await
        }
    });
    let to_a = format!("{MEMBERS}/a");
    let to_b = format!("{MEMBERS}/b");
    let (first, second) = tokio::join!(a.delete(&to_b), b.delete(&to_a));
    assert_eq!(
        [
            first.status.min(second.status),
            first.status.max(second.status)
        ],
        [204, 409]
    );
    app.get(MEMBERS)
        .await
        .has(json!({"items": [{"role": "admin"}]}));
}

#[tokio::test]
async fn a_lagging_index_does_not_let_a_new_sole_admin_be_deleted() {
    let app = App::new().await;
    app.user("boss").await;
    app.post("/v1/domains", json!({"domain": "acme", "admin": "boss"}))
        .await
        .is(201);
    app.proxy.hook(|call| async move {
        if call.is("Query", "memberships/index/username_index") {
            DbReply::ok(json!({"Items": []}))
        } else {
            call.forward().await
        }
    });
    app.delete("/v1/users/boss")
        .await
        .refuses(409, "only admin");
}
