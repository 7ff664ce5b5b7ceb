//! Deleting things, domains and users, and the background jobs that purge their data.

use std::{collections::HashMap, sync::Arc};

use aws_sdk_dynamodb::types::AttributeValue;
use tokio::sync::Notify;

use crate::support::{proxy::DbReply, *};

const BOILER: &str = "/v1/domains/acme/things/boiler";

/// Leaves out the id records and the index of usernames, which outlive their entities and hold no
/// names.
fn without_bookkeeping(
    mut items: Vec<HashMap<String, AttributeValue>>,
) -> Vec<HashMap<String, AttributeValue>> {
    items.retain(|item| !item.contains_key("current_id") && !item.contains_key("spellings"));
    items
}

#[tokio::test]
async fn a_recreated_thing_inherits_nothing() {
    let mut app = App::with_domain().await;
    let things = "/v1/domains/acme/things?keys=true";
    let metrics = format!("{BOILER}/metrics");
    let old_key = app
        .key(things, json!({"thing": "boiler", "name": "Old"}))
        .await;
    old_key
        .post(
            &metrics,
            readings("2025-11-01T00:00:00Z", 60, 3, |_| json!({"old": 1})),
        )
        .await
        .is(200);
    app.delete(BOILER).await.is(202);
    app.advance(5);
    for path in [BOILER, &metrics, &format!("{BOILER}/keys")] {
        app.get(path).await.refuses(404, "no such thing");
    }
    app.delete(BOILER).await.is(404);
    app.get("/v1/domains/acme/things")
        .await
        .has(json!({"items": []}));
    old_key.post(&metrics, json!({"old": 1})).await.is(401);
    app.tick().await;
    app.post(things, json!({"thing": "boiler"}))
        .await
        .refuses(409, "being deleted");
    app.post(&metrics, json!({"new": 1}))
        .await
        .refuses(409, "being deleted");

    app.settle().await;
    app.post(things, json!({"thing": "boiler"}))
        .await
        .is(201)
        .has(json!({"name": null}));
    app.post(&metrics, json!({"new": 1})).await.is(200);
    app.restart();
    app.get(&metrics)
        .await
        .has(json!({"items": [{"new": 1, "old": null}]}));
    app.get(&format!("{metrics}/latest"))
        .await
        .has(json!({"fields": {"old": null}}));
    app.with_token(&old_key.token.unwrap())
        .get(&metrics)
        .await
        .is(401);
}

#[tokio::test]
async fn a_write_that_was_under_way_does_not_outlive_the_purge() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let arrived = Arc::new(Notify::new());
    let proceed = Arc::new(Notify::new());
    let gates = (arrived.clone(), proceed.clone());
    app.proxy.hook(move |call| {
        let (arrived, proceed) = gates.clone();
        async move {
            if call.is("UpdateItem", "metrics") {
                arrived.notify_one();
                proceed.notified().await;
            }
            call.forward().await
        }
    });
    let deleting = async {
        arrived.notified().await;
        app.delete("/v1/domains/acme/things/t1").await.is(202);
        app.tick().await;
        proceed.notify_one();
    };
    tokio::join!(app.post(METRICS, json!({"late": 1})), deleting)
        .0
        .is(200);
    assert_eq!(app.items("metrics").await.len(), 1);
    app.settle().await;
    assert!(app.items("metrics").await.is_empty());
}

#[tokio::test]
async fn a_deleted_domain_leaves_nothing_and_touches_no_other() {
    let app = App::with_domain().await;
    app.post("/v1/domains", json!({"domain": "acme.eu"}))
        .await
        .is(201);
    app.post("/v1/domains/acme.eu/things/t1/metrics", json!({"v": 1}))
        .await
        .is(200);
    let member = app.member("acme", "u", "admin").await;
    let counts = async || {
        let mut counts = Vec::new();
        for table in ["domains", "memberships", "things", "metrics"] {
            counts.push(app.items(table).await.len());
        }
        counts.push(without_bookkeeping(app.items("tokens").await).len());
        counts
    };
    let key = app
        .key("/v1/domains/acme/keys", json!({"role": "admin"}))
        .await;
    let thing_key = app
        .key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await;
    let fleet = readings(
        "2025-11-01T00:00:00Z",
        1,
        210,
        |index| json!({"thing": format!("s{index}"), "v": 1}),
    );
    key.post("/v1/domains/acme/metrics", fleet).await.is(200);

    member.delete("/v1/domains/acme").await.is(202);
    app.advance(5);
    app.get("/v1/domains/acme").await.is(404);
    member
        .get("/v1/users/u/memberships")
        .await
        .has(json!({"items": []}));
    app.post("/v1/domains", json!({"domain": "acme"}))
        .await
        .refuses(409, "being deleted");
    app.settle().await;
    assert_eq!(counts().await, [1, 1, 1, 1, 2]);

    app.post("/v1/domains", json!({"domain": "acme"}))
        .await
        .is(201);
    member.get("/v1/domains/acme").await.is(404);
    key.get("/v1/domains/acme").await.is(401);
    thing_key.post(METRICS, json!({"v": 1})).await.is(401);
}

#[tokio::test]
async fn a_recreated_user_inherits_nothing_even_if_the_purge_missed_items() {
    let app = App::with_domain().await;
    let old = app.member("acme", "u", "editor").await;
    app.delete("/v1/users/u").await.is(202);
    app.advance(5);
    old.get("/v1/me").await.is(401);
    app.get("/v1/domains/acme/memberships")
        .await
        .has(json!({"items": [{"username": "admin"}]}));
    app.post("/v1/users", json!({"username": "u"}))
        .await
        .refuses(409, "being deleted");
    let before = [
        ("memberships", app.items("memberships").await),
        ("tokens", without_bookkeeping(app.items("tokens").await)),
    ];
    app.settle().await;
    for (table, items) in before {
        assert_eq!(without_bookkeeping(app.items(table).await).len(), 1);
        for item in items {
            app.dynamodb
                .put_item()
                .table_name(app.table(table))
                .set_item(Some(item))
                .send()
                .await
                .unwrap();
        }
    }

    let new = app.user("u").await;
    old.get("/v1/me").await.is(401);
    new.get("/v1/domains/acme").await.is(404);
    app.put("/v1/domains/acme/memberships/u", json!({"role": "viewer"}))
        .await
        .is(201);
}

#[tokio::test]
async fn a_failing_job_backs_off_and_holds_up_no_other() {
    let app = App::with_domain().await;
    for thing in ["bad", "good"] {
        app.post(
            &format!("/v1/domains/acme/things/{thing}/metrics"),
            json!({"v": 1}),
        )
        .await
        .is(200);
        app.delete(&format!("/v1/domains/acme/things/{thing}"))
            .await
            .is(202);
    }
    app.proxy.hook(|call| async move {
        if call.body.to_string().contains("acme.bad") {
            DbReply::error(400, "AccessDeniedException")
        } else {
            call.forward().await
        }
    });
    let mut failures = Vec::new();
    for seconds in [60, 9, 1, 19, 1] {
        app.advance(seconds);
        failures.push(app.tick().await.failed);
    }
    assert_eq!(failures, [1, 0, 1, 0, 1]);
    assert_eq!(app.items("things").await.len(), 1);
    app.proxy.unhook();
    app.settle().await;
    assert!(app.items("things").await.is_empty() && app.items("metrics").await.is_empty());
}

#[tokio::test]
async fn a_leased_job_comes_back_if_its_worker_dies() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app.delete("/v1/domains/acme/things/t1").await.is(202);
    let system = app.system();
    let name = "purge_thing#acme#t1";
    let abandoned = thingstead_worker::lease::lease(&system, name)
        .await
        .unwrap()
        .unwrap();
    app.advance(119);
    assert_eq!(app.tick().await.ran, 0);
    app.advance(1);
    thingstead_worker::lease::lease(&system, name)
        .await
        .unwrap()
        .unwrap();
    thingstead_worker::lease::finish(abandoned, &system)
        .await
        .unwrap();
    assert_eq!(
        app.items("jobs").await.len(),
        1,
        "a stale token must not finish the job"
    );
    app.settle().await;
    assert!(app.items("metrics").await.is_empty());
}

#[tokio::test]
async fn a_long_purge_goes_on_over_several_ticks() {
    let app = App::with_domain().await;
    let history = readings("2025-11-01T00:00:00Z", 60, 2_500, |_| json!({"v": 1}));
    app.post(&format!("{METRICS}?mode=replace"), history)
        .await
        .is(200);
    app.delete("/v1/domains/acme/things/t1").await.is(202);
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        // The purge reads pages of 1,000 rows. The count of usage before it reads other pages.
        let is_purging = call.is("Query", "metrics") && call.body["Limit"] == 1_000;
        advance(if is_purging { 41 } else { 0 });
        call.forward()
    });
    assert_eq!(app.tick().await.failed, 0);
    assert_eq!(app.items("metrics").await.len(), 1_500);
    app.settle().await;
    assert!(app.items("metrics").await.is_empty());
}
