//! Rows with more fields than fit in one DynamoDB update.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::Notify;

use super::device;
use crate::support::*;

const WRITE: &str = "/write?precision=s";

/// A line of line protocol with the fields `f0`, `f1` and so on, which are stored as `m.f0`, `m.f1`
/// and so on.
fn line(fields: std::ops::Range<usize>, value: usize, second: usize) -> String {
    let fields = Vec::from_iter(fields.map(|n| format!("f{n}={value}"))).join(",");
    format!("m {fields} {}", 1_750_000_000 + second)
}

/// Counts the fields that equal `value` in the thing's only row.
async fn fields_with(app: &App, value: usize) -> usize {
    let [row] = &app.all(METRICS).await[..] else {
        panic!("there is not exactly one row")
    };
    row.as_object()
        .unwrap()
        .values()
        .filter(|it| **it == value)
        .count()
}

#[tokio::test]
async fn a_wide_line_costs_in_proportion_to_its_size() {
    for fields in [1_000, 8_000] {
        let app = App::with_domain().await;
        let key = device(&app).await;
        key.post(WRITE, line(0..1, 7, 0)).await.is(204);
        // A name takes up to 7 bytes, and a digit 2. Queueing the day's block takes a unit or two.
        let row_units = (fields * 10 / 1_024 + 1) as f64;
        let new = key.post(WRITE, line(0..fields, 1, 1)).await.is(204).cost()[1];
        let again = key.post(WRITE, line(0..fields, 1, 1)).await.is(204).cost()[1];
        let changed = key.post(WRITE, line(0..fields, 2, 1)).await.is(204).cost()[1];
        println!(
            "{fields} fields: {new} write units, {again} for the same again, {changed} for other values"
        );
        assert!(new <= row_units + 2.0 && again <= 2.0 && changed <= 2.0 * row_units + 2.0);
        let rows = app.all(METRICS).await;
        assert_eq!(
            rows[1]
                .as_object()
                .unwrap()
                .values()
                .filter(|value| **value == 2)
                .count(),
            fields
        );
        assert!(
            app.items("metrics")
                .await
                .iter()
                .all(|row| !row.contains_key("$merging"))
        );
    }
}

#[tokio::test]
async fn wide_rows_of_other_protocols_cost_the_same() {
    let app = App::with_domain().await;
    let key = device(&app).await;
    let values =
        |fields: std::ops::Range<usize>| Value::from_iter(fields.map(|n| (format!("f{n}"), 1)));
    let thingsboard = format!("/api/v1/{}/telemetry", key.token.as_ref().unwrap());
    let senml = Value::from_iter((0..4_000).map(|n| json!({"n": format!("f{n}"), "v": 1})));
    let json = Value::from_iter((0..16).map(|part| values(part * 250..(part + 1) * 250)));
    for (client, path, body) in [
        (app.without_token(), thingsboard.as_str(), values(0..4_000)),
        (
            key.with_header("content-type", "application/senml+json"),
            METRICS,
            senml,
        ),
        (key.clone(), METRICS, json),
    ] {
        app.advance(1);
        let units = client.post(path, body).await.is(200).cost()[1];
        assert!((20.0..=40.0).contains(&units), "{path}: {units}");
    }
}

/// Another request writes to the same row: in separate runs before each one of the wide merge's
/// writes, and in one run before every write.
#[tokio::test]
async fn a_wide_merge_loses_nothing_that_is_written_meanwhile() {
    for (exists, interruptions) in [
        (false, 0..1),
        (true, 0..1),
        (true, 1..2),
        (true, 0..usize::MAX),
    ] {
        let app = App::with_domain().await;
        let key = device(&app).await;
        if exists {
            key.post(WRITE, line(0..700, 1, 0)).await.is(204);
        }
        let writes = AtomicUsize::new(0);
        let others = Arc::new(AtomicUsize::new(0));
        let other = key.clone();
        let count = others.clone();
        app.proxy.hook(move |call| {
            let is_others = call.body.to_string().contains("f9000");
            let is_wide =
                call.is("PutItem", "metrics") || (call.is("UpdateItem", "metrics") && !is_others);
            let interrupts = is_wide && interruptions.contains(&writes.fetch_add(1, Relaxed));
            let field = interrupts.then(|| 900_000 + count.fetch_add(1, Relaxed));
            let other = other.clone();
            async move {
                if let Some(field) = field {
                    other
                        .post(WRITE, line(field..field + 1, 3, 0))
                        .await
                        .is(204);
                }
                call.forward().await
            }
        });
        key.post(WRITE, line(100..800, 2, 0)).await.is(204);
        assert!(others.load(Relaxed) > 0);
        assert_eq!(fields_with(&app, 3).await, others.load(Relaxed));
        assert_eq!(fields_with(&app, 2).await, 700);
        assert_eq!(fields_with(&app, 1).await, if exists { 100 } else { 0 });
    }
}

#[tokio::test]
async fn a_wide_merge_does_not_put_back_a_ttl_that_the_worker_removes_meanwhile() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"retention": "3650d"}))
        .await
        .is(200);
    let key = device(&app).await;
    app.advance(5);
    key.post(WRITE, line(0..700, 1, 0)).await.is(204);
    assert!(app.items("metrics").await[0].contains_key("$expires"));
    app.patch("/v1/domains/acme", json!({"retention": "forever"}))
        .await
        .is(200);
    app.advance(120);

    let has_read = Arc::new(Notify::new());
    let may_put = Arc::new(Notify::new());
    let signals = (has_read.clone(), may_put.clone());
    let puts = AtomicUsize::new(0);
    app.proxy.hook(move |call| {
        let is_held = call.is("PutItem", "metrics") && puts.fetch_add(1, Relaxed) == 0;
        let (has_read, may_put) = signals.clone();
        async move {
            if is_held {
                has_read.notify_one();
                may_put.notified().await;
            }
            call.forward().await
        }
    });
    let restamp = async {
        has_read.notified().await;
        // The first tick runs the domain's job, and the second runs the thing's.
        for _ in 0..2 {
            assert_eq!(app.tick().await.failed, 0);
            app.advance(1);
        }
        assert!(
            !app.items("metrics").await[0].contains_key("$expires"),
            "the worker must have removed the TTL"
        );
        may_put.notify_one();
    };
    let (reply, ()) = tokio::join!(key.post(WRITE, line(0..700, 2, 0)), restamp);
    reply.is(204);
    assert_eq!(fields_with(&app, 2).await, 700);
    assert!(!app.items("metrics").await[0].contains_key("$expires"));
}
