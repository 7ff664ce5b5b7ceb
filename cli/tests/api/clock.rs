//! Behaviour when the server's clock steps back, or is briefly ahead.

use shared::access::System;
use thingstead_worker::clock_recovery;

use crate::support::*;

const DAY: i64 = 86_400;

/// Restarts as `serve` does: the functions and the worker share one new store, which has not yet
/// read the clock.
fn restart_as_one_process(app: &mut App) -> System {
    let store = app.store("test");
    let router = thingstead::app::router(|_| store.clone(), &Default::default());
    app.operator.router = router.layer(axum::Extension(loopback_notifier()));
    app.worker = store.clone();
    System::new(store)
}

async fn write_minutes(app: &App, start: &str, count: i64) {
    app.post(METRICS, readings(start, 60, count, |n| json!({"v": n})))
        .await
        .is(200);
}

async fn count(app: &App) -> Value {
    app.get(&format!("{METRICS}/aggregate?fn=count"))
        .await
        .is(200)
        .items()[0]["v.count"]
        .clone()
}

#[tokio::test]
async fn readings_for_a_packed_day_show_although_the_clock_was_behind() {
    for case in ["unnoticed", "noticed", "restarted"] {
        let mut app = App::with_domain().await;
        let mut system = restart_as_one_process(&mut app);
        write_minutes(&app, "2025-11-18T01:00:00Z", 20).await;
        app.run_worker().await;
        assert_eq!(app.digests("day").await, ["day#2025-11-18"]);
        assert!(!clock_recovery::has_stepped_back(&system));

        app.advance(-2 * DAY);
        assert!(clock_recovery::has_stepped_back(&system));
        if case == "restarted" {
            system = restart_as_one_process(&mut app);
        }
        if case != "unnoticed" {
            clock_recovery::recover(&system).await.unwrap();
            assert!(!clock_recovery::has_stepped_back(&system));
        }
        write_minutes(&app, "2025-11-18T11:00:00Z", 30).await;
        assert_eq!(count(&app).await, 50, "{case}");

        app.advance(2 * DAY);
        assert_eq!(count(&app).await, 50, "{case}");
        app.run_worker().await;
        assert_eq!(app.digests("day").await, ["day#2025-11-18"], "{case}");
        assert_eq!(count(&app).await, 50, "{case}");
    }
}

#[tokio::test]
async fn a_day_that_was_packed_by_a_fast_clock_takes_readings_at_the_usual_cost() {
    let mut app = App::with_domain().await;
    let system = restart_as_one_process(&mut app);
    write_minutes(&app, "2025-11-20T01:00:00Z", 20).await;
    app.drain_stream().await;
    app.advance(DAY);
    app.tick().await;
    assert_eq!(app.digests("day").await, ["day#2025-11-20"]);

    app.advance(5 - DAY);
    clock_recovery::recover(&system).await.unwrap();
    write_minutes(&app, "2025-11-20T11:00:00Z", 30).await;
    assert_eq!(
        app.post(METRICS, json!({"v": 1})).await.is(200).cost(),
        [0.0, 1.0, 1.0]
    );
    app.run_worker().await;
    app.advance(DAY);
    app.run_worker().await;
    assert_eq!(app.digests("day").await, ["day#2025-11-20"]);
    assert_eq!(count(&app).await, 51);
}

#[tokio::test]
async fn a_rule_of_silence_fires_on_time_after_the_clock_was_a_day_ahead() {
    let mut app = App::with_domain().await;
    let system = restart_as_one_process(&mut app);
    let firing = async || app.all("/v1/domains/acme/alerts?state=firing").await.len();
    let report_and_work = async |seconds| {
        app.advance(seconds);
        app.post(METRICS, json!({"v": 1})).await.is(200);
        app.drain_stream().await;
        app.tick().await;
    };
    app.put("/v1/domains/acme/rules/quiet", json!({"silent_for": "1m"}))
        .await
        .is(201);
    for seconds in [0, 40, 40, 40, DAY, 5] {
        report_and_work(seconds).await;
    }
    app.advance(-DAY);
    clock_recovery::recover(&system).await.unwrap();
    report_and_work(5).await;
    assert_eq!(firing().await, 0);

    app.advance(61);
    app.tick().await;
    assert_eq!(firing().await, 1);
}

#[tokio::test]
async fn a_rate_limit_resets_when_the_clock_steps_back() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"max_per_minute": 1}))
        .await
        .is(200);
    let device = app
        .key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await;
    app.advance(DAY);
    device.post(METRICS, json!({"v": 1})).await.is(200);
    device.post(METRICS, json!({"v": 1})).await.is(429);
    app.advance(60 - DAY);
    device.post(METRICS, json!({"v": 1})).await.is(200);
}
