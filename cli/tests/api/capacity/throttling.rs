//! Behaviour when DynamoDB throttles a partition, at 1,000 write units or 3,000 read units a
//! second.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{START, device, rows_of};
use crate::support::{
    partitions::{Partitions, Rates},
    proxy::DbReply,
    *,
};

async fn count(app: &App) -> usize {
    app.items("metrics").await.len()
}

#[tokio::test]
async fn the_largest_request_is_stored_at_the_partition_rate() {
    for mode in ["merge", "replace"] {
        let app = App::with_domain().await;
        let partitions = Partitions::limit(&app, Rates::PARTITION);
        let start = app.now();
        let reply = app
            .post(&format!("{METRICS}?mode={mode}"), rows_of(1, 10_000))
            .await
            .is(200);
        let seconds = app.now().duration_since(start).as_secs_f64();
        println!(
            "{mode}: {seconds:.1} s on the test's clock, {:?}",
            reply.cost()
        );
        assert!(
            partitions.throttled() > 0 && seconds >= 9.0,
            "the stand-in must hold the request back"
        );
        assert!(reply.cost()[1] <= 10_100.0, "{:?}", reply.cost());
        assert_eq!(count(&app).await, 10_000);
    }
}

#[tokio::test]
async fn the_adapters_wait_for_a_partition_too() {
    let app = App::with_domain().await;
    let key = device(&app).await;
    let token = key.token.clone().unwrap();
    let partitions = Partitions::limit(
        &app,
        Rates {
            write: 100.0,
            ..Rates::PARTITION
        },
    );
    let lines =
        Vec::from_iter((0..500).map(|n| format!("m v={n} {}", 1_750_000_000 + n))).join("\n");
    key.post("/write?precision=s", lines).await.is(204);
    let telemetry = Value::from_iter(
        (0..500_i64).map(|n| json!({"ts": 1_760_000_000_000 + n, "values": {"v": n}})),
    );
    app.without_token()
        .post(&format!("/api/v1/{token}/telemetry"), telemetry)
        .await
        .is(200);
    assert!(partitions.throttled() > 0);
    assert_eq!(count(&app).await, 1_000);
}

#[tokio::test]
async fn a_throttled_request_makes_progress_on_each_retry() {
    let small_table = Rates {
        read: 5.0,
        write: 5.0,
    };
    let shared_partition = Rates {
        write: 100.0,
        ..Rates::PARTITION
    };
    for (mode, rates, units, rows) in [
        ("merge", shared_partition, 10, 400),
        ("replace", shared_partition, 2, 2_500),
        ("merge", small_table, 1, 250),
        ("replace", small_table, 1, 250),
    ] {
        let app = App::with_domain().await;
        Partitions::limit(&app, rates);
        let mut stored = vec![0];
        loop {
            let reply = app
                .post(&format!("{METRICS}?mode={mode}"), rows_of(units, rows))
                .await;
            if reply.status == 200 {
                break;
            }
            app.advance(
                reply
                    .refuses(503, "throttling")
                    .header("retry-after")
                    .parse()
                    .unwrap(),
            );
            stored.push(count(&app).await);
            assert!(
                stored.is_sorted_by(|a, b| a < b),
                "{mode} stopped at the same row: {stored:?}"
            );
        }
        assert!((2..=5).contains(&stored.len()), "{mode}: {stored:?}");
        assert_eq!(count(&app).await, rows as usize);
    }
}

#[tokio::test]
async fn a_request_to_a_slow_store_makes_progress_on_each_retry() {
    let app = App::with_domain().await;
    let advance = app.clock_advancer();
    let updates = AtomicUsize::new(0);
    app.proxy.hook(move |call| {
        advance(i64::from(
            call.is("UpdateItem", "metrics") && updates.fetch_add(1, Relaxed).is_multiple_of(20),
        ));
        call.forward()
    });
    app.post(METRICS, rows_of(1, 420))
        .await
        .refuses(503, "out of time");
    app.post(METRICS, rows_of(1, 420)).await.is(200);
    assert_eq!(count(&app).await, 420);
}

#[tokio::test]
async fn a_throttled_request_skips_only_rows_that_already_have_its_values() {
    let app = App::with_domain().await;
    let old = |n: i64| {
        [
            json!({"v": 1.5}),
            json!({"v": 2}),
            json!({"v": 1.5, "w": 1}),
        ][n as usize % 3]
            .clone()
    };
    let new = readings(START, 1, 90, |_| json!({"v": 1.5}));
    for (mode, with_w, most_units) in [("merge", 30, 45.0), ("replace", 0, 75.0)] {
        app.proxy.unhook();
        app.post(
            &format!("{METRICS}?mode=replace"),
            readings(START, 1, 90, old),
        )
        .await
        .is(200);
        Partitions::limit(
            &app,
            Rates {
                write: 10.0,
                ..Rates::PARTITION
            },
        );
        let cost = app
            .post(&format!("{METRICS}?mode={mode}"), &new)
            .await
            .is(200)
            .cost();
        assert!(cost[1] <= most_units, "{mode}: {cost:?}");
        let rows = app.all(METRICS).await;
        assert_eq!(column(&rows, "v"), json!(vec![1.5; 90]));
        assert_eq!(rows.iter().filter(|row| row["w"] == 1).count(), with_w);
    }
}

#[tokio::test]
async fn reads_deletes_and_the_worker_wait_for_a_partition() {
    let app = App::with_domain().await;
    app.post(&format!("{METRICS}?mode=replace"), rows_of(12, 300))
        .await
        .is(200);
    let partitions = Partitions::limit(
        &app,
        Rates {
            read: 150.0,
            write: 250.0,
        },
    );
    let mut throttled = 0;
    let mut was_throttled =
        || std::mem::replace(&mut throttled, partitions.throttled()) < partitions.throttled();

    app.get(&format!("{METRICS}/aggregate?fields=v&fn=count"))
        .await
        .is(200)
        .has(json!({"items": [{"v.count": 300}]}));
    assert!(was_throttled());
    app.run_worker().await;
    assert!(was_throttled() && !app.digests("day#").await.is_empty());
    app.delete(&format!("{METRICS}?from=0&to=2025-11-01T00:02:30Z"))
        .await
        .is(200)
        .has(json!({"deleted": 150}));
    assert!(was_throttled());
    app.delete(THING).await.is(202);
    app.settle().await;
    assert!(was_throttled());
    assert_eq!(count(&app).await, 0);
}

/// The SDK has a process-wide retry quota of 500 tokens, and each retry of a throttled call uses 5.
#[tokio::test]
async fn throttled_calls_are_not_retried_by_the_sdk_as_well() {
    let app = App::with_domain().await;
    let key = device(&app).await;
    let sent = Arc::new(AtomicUsize::new(0));
    let counter = sent.clone();
    app.proxy.hook(move |call| {
        let is_throttled = counter.fetch_add(1, Relaxed) % 6 < 5;
        async move {
            if is_throttled {
                DbReply::error(400, "ThrottlingException")
            } else {
                call.forward().await
            }
        }
    });
    let calls = key.post(METRICS, json!({"v": 1})).await.is(200).cost()[2];
    assert_eq!(calls, sent.load(Relaxed) as f64);
}

#[tokio::test]
async fn a_throttled_transaction_keeps_its_token() {
    let app = App::new().await;
    let tokens = Arc::new(Mutex::new(Vec::new()));
    let seen = tokens.clone();
    app.proxy.hook(move |call| {
        let mut seen = seen.lock().unwrap();
        let token = call.body["ClientRequestToken"].as_str().map(str::to_owned);
        let is_throttled = token.is_some() && seen.is_empty();
        seen.extend(token);
        async move {
            if is_throttled {
                DbReply::error(400, "ThrottlingException")
            } else {
                call.forward().await
            }
        }
    });
    app.post("/v1/domains", json!({"domain": "acme"}))
        .await
        .is(201);
    let tokens = tokens.lock().unwrap();
    assert_eq!(tokens[0], tokens[1]);
}

#[tokio::test]
async fn a_request_does_not_wait_to_note_its_token_s_use() {
    let app = App::with_domain().await;
    app.advance(86_400);
    app.proxy.waits_take_time.store(true, Relaxed);
    let notes = Arc::new(AtomicUsize::new(0));
    let counter = notes.clone();
    app.proxy.hook(move |call| {
        let is_note = call.is("UpdateItem", "tokens");
        counter.fetch_add(usize::from(is_note), Relaxed);
        async move {
            if is_note {
                DbReply::error(400, "ThrottlingException")
            } else {
                call.forward().await
            }
        }
    });
    app.post(METRICS, json!({"v": 1})).await.is(200);
    assert_eq!(notes.load(Relaxed), 1);
}
