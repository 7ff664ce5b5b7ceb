//! DynamoDB behaviour that emulators lack: unprocessed items, throttling, stale reads, lost replies
//! and slow calls.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use crate::support::{proxy::DbReply, *};

#[tokio::test]
async fn unprocessed_items_are_sent_again_or_the_reply_is_503() {
    let app = App::with_domain().await;
    let path = format!("{METRICS}?mode=replace");
    let twenty = readings("2025-11-01T00:00:00Z", 60, 20, |v| json!({"v": v}));
    let stubborn = Arc::new(AtomicBool::new(true));
    let is_stubborn = stubborn.clone();
    app.proxy.hook(move |mut call| {
        let is_stubborn = is_stubborn.load(Relaxed);
        async move {
            if call.operation != "BatchWriteItem" {
                return call.forward().await;
            }
            let items = call.body["RequestItems"]["iot-metrics"]
                .as_array_mut()
                .unwrap();
            if items.len() == 6 && is_stubborn {
                return DbReply::ok(json!({"UnprocessedItems": call.body["RequestItems"]}));
            }
            let left = items.split_off(items.len().min(14));
            let mut answer = call.forward().await;
            if !left.is_empty() {
                answer.body["UnprocessedItems"] = json!({"iot-metrics": left});
            }
            answer
        }
    });
    assert_eq!(
        app.post(&path, &twenty)
            .await
            .refuses(503, "may be stored")
            .header("retry-after"),
        "2"
    );
    assert_eq!(app.all(METRICS).await.len(), 14);
    stubborn.store(false, Relaxed);
    app.post(&path, &twenty).await.has(json!({"stored": 20}));
    assert_eq!(
        column(&app.all(METRICS).await, "v"),
        (0..20).collect::<Value>()
    );
}

#[tokio::test]
async fn throttling_past_the_retries_is_a_503() {
    let app = App::with_domain().await;
    app.proxy.hook(|call| async move {
        if call.is("UpdateItem", "metrics") {
            DbReply::error(400, "ProvisionedThroughputExceededException")
        } else {
            call.forward().await
        }
    });
    app.post(METRICS, json!({"v": 1}))
        .await
        .refuses(503, "DynamoDB");
}

#[tokio::test]
async fn a_stale_read_never_refuses_a_new_key() {
    let app = App::with_domain().await;
    let key = app
        .key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await;
    app.proxy.hook(|call| async move {
        let is_stale = call.body.to_string().contains(r#""ConsistentRead":false"#);
        if is_stale {
            DbReply::ok(json!({"Responses": {}}))
        } else {
            call.forward().await
        }
    });
    key.post(METRICS, json!({"v": 1})).await.is(200);
}

#[tokio::test]
async fn unprocessed_keys_conflicts_and_lost_replies_change_no_result() {
    let app = App::new().await;
    let calls = Arc::new(AtomicUsize::new(0));
    app.proxy.hook(move |call| {
        let is_first_try = calls.fetch_add(1, Relaxed).is_multiple_of(2);
        async move {
            match call.operation.as_str() {
                _ if !is_first_try => call.forward().await,
                "BatchGetItem" => {
                    DbReply::ok(json!({"UnprocessedKeys": call.body["RequestItems"]}))
                }
                "UpdateItem" => DbReply::error(400, "TransactionConflictException"),
                "TransactWriteItems" => {
                    let mut answer = DbReply::error(400, "TransactionCanceledException");
                    answer.body["CancellationReasons"] = json!([{"Code": "TransactionConflict"}]);
                    answer
                }
                _ => {
                    call.forward().await;
                    DbReply::error(500, "InternalServerError")
                }
            }
        }
    });
    app.post("/v1/domains", json!({"domain": "acme"}))
        .await
        .is(201);
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    app.member("acme", "u", "editor")
        .await
        .post(METRICS, json!({"v": 1}))
        .await
        .is(200);
    app.get(METRICS).await.has(json!({"items": [{"v": 1}]}));
}

#[tokio::test]
async fn slow_reads_end_early_at_a_whole_reading_or_bucket() {
    let app = App::with_domain().await;
    let history = readings("2025-11-01T00:00:00Z", 60, 5_000, |v| json!({"v": v}));
    app.post(&format!("{METRICS}?mode=replace"), history)
        .await
        .is(200);
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        advance(if call.is("Query", "metrics") { 18 } else { 0 });
        call.forward()
    });
    assert!(app.get(&format!("{METRICS}?limit=10000")).await["next"].is_string());
    assert_eq!(
        column(&app.all(&format!("{METRICS}?limit=10000")).await, "v"),
        (0..5_000).collect::<Value>()
    );
    let daily = format!("{METRICS}/aggregate?every=1d&fn=count");
    assert!(app.get(&daily).await["next"].is_string());
    assert_eq!(
        column(&app.all(&daily).await, "v.count"),
        json!([1_440, 1_440, 1_440, 680])
    );
    for every in ["", "?every=1y"] {
        app.get(&format!("{METRICS}/aggregate{every}"))
            .await
            .refuses(422, "shorter range");
    }

    let delete = format!("{METRICS}?from=0&to=now");
    let mut deleted = 0;
    let mut rounds = 0;
    let mut path = Some(delete.clone());
    while let Some(now) = path {
        let reply = app.delete(&now).await.is(200);
        deleted += reply["deleted"].as_u64().unwrap();
        rounds += 1;
        path = reply["next"]
            .as_str()
            .map(|cursor| format!("{delete}&cursor={cursor}"));
    }
    assert!(deleted == 5_000 && rounds > 1 && app.items("metrics").await.is_empty());
}

#[tokio::test]
async fn a_write_that_runs_out_of_time_is_a_503() {
    let app = App::with_domain().await;
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        advance(i64::from(call.is("UpdateItem", "metrics")));
        call.forward()
    });
    app.post(
        METRICS,
        readings("2025-11-01T00:00:00Z", 60, 200, |v| json!({"v": v})),
    )
    .await
    .refuses(503, "out of time");
}
