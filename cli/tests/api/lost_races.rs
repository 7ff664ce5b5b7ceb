//! When two people remove each other's rights at the same time, one request succeeds and the other
//! is refused with the reason. A job that loses a race runs again.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use tokio::sync::Barrier;

use crate::support::*;

const MEMBERS: &str = "/v1/domains/acme/memberships";

/// Holds the next two transactions until both have arrived, so that neither request writes before
/// both have read.
pub fn collide_transactions(app: &App) {
    let barrier = Arc::new(Barrier::new(2));
    let seen = Arc::new(AtomicUsize::new(0));
    app.proxy.hook(move |call| {
        let barrier = barrier.clone();
        let is_held =
            call.operation == "TransactWriteItems" && seen.fetch_add(1, Ordering::SeqCst) < 2;
        async move {
            if is_held {
                barrier.wait().await;
            }
            call.forward().await
        }
    });
}

/// Asserts that one reply is a success, and returns the other.
#[track_caller]
pub fn loser((first, second): (Reply, Reply)) -> Reply {
    let (won, lost) = if first.status < second.status {
        (first, second)
    } else {
        (second, first)
    };
    assert!(won.status < 300, "{}", won.text());
    lost
}

/// Sends a DELETE if `deletes` is true. Otherwise sends `method` with `body`.
async fn remove(client: &Client, deletes: bool, method: &str, path: &str, body: Value) -> Reply {
    if deletes {
        client.delete(path).await
    } else {
        client.send(method, path, body.to_string()).await
    }
}

#[tokio::test]
async fn the_operator_who_loses_gets_403() {
    for (first_deletes, second_deletes) in
        [(false, false), (true, true), (true, false), (false, true)]
    {
        let app = App::new().await;
        let b = app.user("b").await;
        app.patch("/v1/users/b", json!({"operator": true}))
            .await
            .is(200);
        collide_transactions(&app);
        let replies = tokio::join!(
            remove(
                &app,
                first_deletes,
                "PATCH",
                "/v1/users/b",
                json!({"operator": false})
            ),
            remove(
                &b,
                second_deletes,
                "PATCH",
                "/v1/users/admin",
                json!({"operator": false})
            ),
        );
        loser(replies).refuses(403, "no longer an operator");
        let mut users = app.items("users").await;
        users.retain(|user| {
            user["operator"].as_bool() == Ok(&true) && !user.contains_key("$deleted")
        });
        assert_eq!(users.len(), 1);
    }
}

#[tokio::test]
async fn the_admin_who_loses_is_refused_with_or_without_a_third_admin() {
    for (has_third, status, cause) in [
        (false, 409, "only admin"),
        (true, 403, "no longer an admin"),
    ] {
        for (first_deletes, second_deletes) in [(false, false), (true, true), (true, false)] {
            let app = App::with_domain().await;
            let b = app.member("acme", "b", "admin").await;
            let c = app.member("acme", "c", "admin").await;
            if !has_third {
                app.delete(&format!("{MEMBERS}/admin")).await.is(204);
            }
            collide_transactions(&app);
            let path_of_b = format!("{MEMBERS}/b");
            let path_of_c = format!("{MEMBERS}/c");
            let replies = tokio::join!(
                remove(
                    &b,
                    first_deletes,
                    "PUT",
                    &path_of_c,
                    json!({"role": "viewer"})
                ),
                remove(
                    &c,
                    second_deletes,
                    "PUT",
                    &path_of_b,
                    json!({"role": "viewer"})
                ),
            );
            loser(replies).refuses(status, cause);
            let members = app.all(MEMBERS).await;
            assert_eq!(
                members
                    .iter()
                    .filter(|member| member["role"] == "admin")
                    .count(),
                1 + usize::from(has_third)
            );
        }
    }
}

#[tokio::test]
async fn a_purge_that_finds_its_thing_changed_runs_again_and_frees_the_name() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"t": 1})).await.is(200);
    app.delete(THING).await.is(202);
    let attempts = Arc::new(AtomicUsize::new(0));
    let counter = attempts.clone();
    app.proxy.hook(move |call| {
        let table = call.body["TableName"].as_str().unwrap_or_default();
        let deletes_thing = call.operation == "DeleteItem" && table.ends_with("things");
        let loses = deletes_thing && counter.fetch_add(1, Ordering::SeqCst) == 0;
        async move {
            if loses {
                return proxy::DbReply::error(400, "ConditionalCheckFailedException");
            }
            call.forward().await
        }
    });
    app.settle().await;
    assert_eq!(attempts.load(Ordering::SeqCst), 2);
    assert!(app.items("things").await.is_empty());
}
