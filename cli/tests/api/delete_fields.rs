//! Deleting some fields of a thing's readings.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::support::{proxy::DbReply, *};

async fn delete(app: &App, query: &str) -> Reply {
    app.delete(&format!("{METRICS}?from=2025-11-01&to=2025-12-01&{query}"))
        .await
}

/// Also makes every kind of call that the deletion needs, for the test of the IAM grants.
pub async fn delete_a_misspelled_field() -> App {
    let app = App::with_domain().await;
    let rows = json!([
        {"timestamp": "2025-10-31T00:00:00Z", "tmep": 1},
        {"timestamp": "2025-11-01T00:00:00Z", "tmep": 2, "rh": 40},
        {"timestamp": "2025-11-02T00:00:00Z", "rh": 41},
        {"timestamp": "2025-11-03T00:00:00Z", "tmep": 3, "a,b": 1},
    ]);
    app.post(METRICS, rows).await.is(200);
    app.run_worker().await;
    delete(&app, "field=tmep&field=a,b")
        .await
        .is(200)
        .has(json!({"deleted": 2, "next": null}));
    app
}

#[tokio::test]
async fn only_the_named_fields_in_the_range_are_deleted() {
    let app = delete_a_misspelled_field().await;
    let left = [
        json!({"timestamp": "2025-10-31T00:00:00Z", "tmep": 1}),
        json!({"timestamp": "2025-11-01T00:00:00Z", "rh": 40}),
        json!({"timestamp": "2025-11-02T00:00:00Z", "rh": 41}),
    ];
    // Before and after the worker has built the digests again.
    for _ in 0..2 {
        assert_eq!(app.all(METRICS).await, left);
        let latest = json!({"fields": {"tmep": {"value": 1}, "rh": {"value": 41}, "a,b": null}});
        app.get(&format!("{METRICS}/latest")).await.has(latest);
        app.run_worker().await;
    }
    assert_eq!(app.items("metrics").await.len(), 3);
    let entry =
        json!({"action": "readings.deleted", "changes": {"fields": {"from": ["a,b", "tmep"]}}});
    let log = app.all("/v1/domains/acme/audit").await;
    assert!(log.iter().any(|found| contains(found, &entry)), "{log:?}");
}

#[tokio::test]
async fn day_blocks_lose_the_field_at_once() {
    let app = App::with_domain().await;
    let two_days = readings(
        "2025-10-31T00:00:00Z",
        3_600,
        48,
        |n| json!({"tmep": n, "rh": n}),
    );
    app.post(METRICS, two_days).await.is(200);
    app.run_worker().await;
    assert_eq!(app.digests("day#").await.len(), 2);
    delete(&app, "field=tmep").await.has(json!({"deleted": 24}));
    for _ in 0..2 {
        let counts = json!({"items": [{"tmep.count": 24, "rh.count": 48}]});
        app.get(&format!("{METRICS}/aggregate?fn=count"))
            .await
            .has(counts);
        let latest = json!({"fields": {"tmep": {"value": 23}, "rh": {"value": 47}}});
        app.get(&format!("{METRICS}/latest")).await.has(latest);
        app.run_worker().await;
    }
    assert_eq!(app.digests("day#").await.len(), 2);
}

#[tokio::test]
async fn a_mistaken_request_deletes_nothing() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    for query in ["field=", "field"] {
        delete(&app, query).await.refuses(400, "no value");
    }
    for query in ["field=timestamp", "field=$expires"] {
        delete(&app, query).await.refuses(422, "cannot be a field");
    }
    let many = Vec::from_iter((0..101).map(|n| format!("field=f{n}"))).join("&");
    delete(&app, &many).await.refuses(422, "at most 100");
    delete(&app, "fields=v")
        .await
        .refuses(422, "unknown parameter");
    delete(&app, "field=other")
        .await
        .is(200)
        .has(json!({"deleted": 0}));
    assert_eq!(column(&app.all(METRICS).await, "v"), json!([1]));
}

#[tokio::test]
async fn another_tools_maps_and_keys_lose_the_field_too() {
    let app = App::with_domain().await;
    app.put_row(
        "2025-11-01T00:00:00Z",
        json!({"gps": {"lat": 1, "lon": 2}, "gps.lat": 3}),
    )
    .await;
    app.put_row(
        "2025-11-01T00:00:00+00:00",
        json!({"gps": {"lat": 4}, "thing": "t1"}),
    )
    .await;
    app.put_row("2025-11-02T00:00:00Z", json!({"gps": {"lat": 5}}))
        .await;
    app.put_row("2025-11-03T00:00:00Z", json!({})).await;
    app.run_worker().await;
    delete(&app, "field=gps.lat")
        .await
        .is(200)
        .has(json!({"deleted": 2}));
    app.run_worker().await;
    let rows = app.all(METRICS).await;
    assert_eq!(
        rows[0],
        json!({"timestamp": "2025-11-01T00:00:00Z", "gps.lon": 2})
    );
    assert_eq!(
        app.items("metrics").await.len(),
        2,
        "the row that was empty before stays"
    );
}

#[tokio::test]
async fn a_field_that_arrives_while_its_row_is_being_deleted_is_kept() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"timestamp": NOW, "tmep": 1}))
        .await
        .is(200);
    let device = app.operator.clone();
    app.proxy.hook(move |call| {
        let device = device.clone();
        async move {
            if call.is("DeleteItem", "metrics") {
                device
                    .post(METRICS, json!({"timestamp": NOW, "rh": 40}))
                    .await
                    .is(200);
            }
            call.forward().await
        }
    });
    delete(&app, "field=tmep").await.is(200);
    app.proxy.unhook();
    assert_eq!(
        app.all(METRICS).await,
        [json!({"timestamp": NOW, "rh": 40})]
    );
}

#[tokio::test]
async fn a_deletion_continues_after_a_failure_and_after_running_out_of_time() {
    let app = App::with_domain().await;
    let rows = readings("2025-11-01T00:00:00Z", 60, 700, |n| match n {
        0 | 600 => json!({"tmep": n}),
        _ => json!({"tmep": n, "rh": n}),
    });
    app.post(&format!("{METRICS}?mode=replace"), rows)
        .await
        .is(200);
    let is_down = Arc::new(AtomicBool::new(true));
    let seen_down = is_down.clone();
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        let is_delete = call.is("DeleteItem", "metrics");
        let fails = is_delete && seen_down.load(Relaxed);
        if is_delete && !fails {
            advance(18);
        }
        async move {
            if fails {
                DbReply::error(400, "TransactionInProgressException")
            } else {
                call.forward().await
            }
        }
    });
    delete(&app, "field=tmep").await.is(503);
    is_down.store(false, Relaxed);
    let first = delete(&app, "field=tmep").await.is(200);
    app.proxy.unhook();
    let cursor = first["next"].as_str().unwrap();
    delete(&app, &format!("cursor={cursor}")).await.is(400);
    delete(&app, &format!("field=tmep&cursor={cursor}"))
        .await
        .is(200)
        .has(json!({"next": null}));
    let items = app.items("metrics").await;
    assert_eq!(items.len(), 698);
    assert!(
        items
            .iter()
            .all(|item| item.contains_key("rh") && !item.contains_key("tmep"))
    );
}

#[tokio::test]
async fn deleting_a_field_raises_no_alert() {
    let app = App::with_domain().await;
    let computed = json!({"thing": "t1", "fields": {"power": {"expression": "volts * 2"}}});
    app.post("/v1/domains/acme/things", computed).await.is(201);
    app.put(
        "/v1/domains/acme/rules/r",
        json!({"field": "power", "above": 10}),
    )
    .await
    .is(201);
    app.run_worker().await;
    // The stored value hides a computed value that is above the limit.
    app.post(METRICS, json!({"volts": 100, "power": 1}))
        .await
        .is(200);
    app.run_worker().await;
    delete(&app, "field=power")
        .await
        .is(200)
        .has(json!({"deleted": 1}));
    app.run_worker().await;
    assert!(app.all("/v1/domains/acme/alerts").await.is_empty());

    app.post(METRICS, json!({"volts": 100})).await.is(200);
    app.run_worker().await;
    assert_eq!(app.all("/v1/domains/acme/alerts").await.len(), 1);
}
