//! Rows of hundreds of kilobytes, and seconds with more rows than a page holds.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::page_through;
use crate::support::*;

const START: &str = "2025-11-20T11:58:59Z";

/// Stores `count` rows of `bytes` each, `step` apart. Returns the read units that it takes to read
/// them all once.
async fn store(app: &App, count: i32, bytes: usize, step: SignedDuration) -> f64 {
    let start: Timestamp = START.parse().unwrap();
    let row = |index: i32| json!({"timestamp": start + step * index, "v": index, "text": "x".repeat(bytes)});
    for batch in Vec::from_iter(0..count).chunks(3_000_000 / bytes) {
        app.post(
            &format!("{METRICS}?mode=replace"),
            Value::from_iter(batch.iter().copied().map(row)),
        )
        .await
        .is(200);
    }
    f64::from(count) * bytes as f64 / 4_096.0
}

#[tokio::test]
async fn a_crowded_second_is_read_only_as_far_as_the_reply_needs() {
    let app = App::with_domain().await;
    let once = store(&app, 50, 300_000, SignedDuration::from_nanos(1)).await;
    let row = once / 50.0;
    for (query, value) in [
        ("order=asc", 0),
        ("order=desc", 49),
        ("from=2025-11-20T11:58:59.000000031Z", 31),
        ("order=desc&to=2025-11-20T11:58:59.000000012Z", 11),
    ] {
        let reply = app
            .get(&format!("{METRICS}?limit=1&{query}"))
            .await
            .has(json!({"items": [{"v": value}]}));
        assert!(reply.cost()[0] < 8.0 * row, "{query}: {:?}", reply.cost());
    }
    let newest = json!({"fields": {"v": {"value": 49}}});
    let reply = app
        .get(&format!("{METRICS}/latest?fields=v"))
        .await
        .has(newest.clone());
    assert!(reply.cost()[0] < 8.0 * row, "{:?}", reply.cost());
    // `latest` must read every row, because any of them could have another field.
    let reply = app.get(&format!("{METRICS}/latest")).await.has(newest);
    assert!(
        reply.cost()[0] < 1.2 * once,
        "{:?} against {once}",
        reply.cost()
    );
}

#[tokio::test]
async fn paging_through_large_rows_reads_each_little_more_than_once() {
    for step in [SignedDuration::from_millis(1), SignedDuration::from_secs(1)] {
        let app = App::with_domain().await;
        let once = store(&app, 130, 100_000, step).await;
        let (items, units) = page_through(&app, &format!("{METRICS}?limit=10000")).await;
        assert_eq!(column(&items, "v"), Value::from_iter(0..130));
        assert!(units < 1.6 * once, "{units} against {once}");
    }
}

/// Each way to write a fraction of a second sorts differently as text. The rows are large enough to
/// make a query look ahead.
#[tokio::test]
async fn other_tools_keys_in_a_crowded_second_keep_their_true_order() {
    let start: Timestamp = START.parse().unwrap();
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let app = App::with_domain().await;
        app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
            .await
            .is(201);
        let mut rows = BTreeMap::new();
        for index in 0..16 {
            let length = if random.u8(..3) == 0 {
                random.usize(0..4)
            } else {
                9
            };
            let digits =
                String::from_iter((0..length).map(|_| random.choice(['0', '5', '9']).unwrap()));
            let second = if seed == 6 && index == 0 { "60" } else { "59" };
            let mark = if seed == 7 && index < 2 { "," } else { "." };
            let fraction = if digits.is_empty() {
                String::new()
            } else {
                format!("{mark}{digits}")
            };
            let zone = random.choice(["Z", "Z", "+00:00"]).unwrap();
            let key = format!("2025-11-20T11:58:{second}{fraction}{zone}");
            app.put_row(
                &key,
                json!({format!("f{index}"): index, "text": "x".repeat(30_000)}),
            )
            .await;
            rows.insert(
                key,
                (format!("{digits:0<9}").parse::<i64>().unwrap(), index),
            );
        }
        let mut expected = BTreeMap::new();
        for (nanos, index) in rows.into_values() {
            let empty = json!({"timestamp": start + SignedDuration::from_nanos(nanos)});
            expected.entry(nanos).or_insert(empty)[format!("f{index}")] = json!(index);
        }
        let mut expected = Vec::from_iter(expected.into_values());
        for order in ["asc", "desc"] {
            let mut items = app.all(&format!("{METRICS}?limit=1&order={order}")).await;
            items
                .iter_mut()
                .for_each(|item| drop(item.as_object_mut().unwrap().remove("text")));
            assert_eq!(items, expected, "seed {seed}, {order}");
            expected.reverse();
        }
    }
}

#[tokio::test]
async fn a_second_too_large_to_put_in_order_is_refused_and_can_be_read_in_parts() {
    let app = App::with_domain().await;
    store(&app, 95, 380_000, SignedDuration::from_nanos(1)).await;
    // This row is the first by time, but the last by sort key.
    app.put_row(START, json!({"theirs": 1})).await;
    app.get(&format!("{METRICS}?limit=1"))
        .await
        .refuses(409, "a part of that second");
    app.get(&format!(
        "{METRICS}?limit=1&from=2025-11-20T11:58:59.000000001Z"
    ))
    .await
    .has(json!({"items": [{"v": 1}]}));
}
