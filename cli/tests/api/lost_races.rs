//! When two people remove each other's rights at the same time, one request succeeds and the other
//! is refused with the reason.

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
