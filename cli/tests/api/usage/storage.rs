//! The bytes that a domain stores, and what they cost in later months.

use super::*;

/// Sends ten days of hourly readings of about 10 KB each, whose storage costs enough to show.
async fn with_large_readings(settings: Value) -> App {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", settings).await.is(200);
    let large = |_| json!({"text": "x".repeat(10_000)});
    let rows = readings("2025-10-22T00:00:00Z", 3_600, 240, large);
    app.post(METRICS, rows).await.is(200);
    catch_up(&app).await;
    app
}

#[tokio::test]
async fn an_idle_domain_keeps_its_bytes_and_their_cost_without_any_job() {
    let app = with_large_readings(json!({})).await;
    let bytes = bytes_in(&app, "2025-10").await;
    assert!((2_440_000..2_600_000).contains(&bytes), "{bytes}");
    assert!(app.items("jobs").await.is_empty());
    app.advance(100 * DAY);
    // A gigabyte costs $0.45 a month.
    usage_of(&app, "2026-01")
        .await
        .has(json!({"things": 1, "reporting_things": 0, "readings": 0,
        "bytes_stored": bytes, "readings_cost_usd": 0.0, "cost_usd": 0.0011, "complete": true}));
}

#[tokio::test]
async fn bytes_expire_with_the_retention_without_any_job() {
    let app = with_large_readings(json!({"retention": "35d"})).await;
    let bytes = bytes_in(&app, "2025-10").await;
    app.advance(100 * DAY);
    // At the end of November, the 35 days reach back to 27 October.
    assert_eq!(bytes_in(&app, "2025-11").await, bytes / 2);
    assert_eq!(bytes_in(&app, "2025-12").await, 0);
    usage_of(&app, "2025-10")
        .await
        .has(json!({"readings": 240, "bytes_stored": bytes}));
}

#[tokio::test]
async fn a_deletion_or_a_shorter_retention_frees_bytes_and_leaves_past_months_as_they_were() {
    let app = App::with_domain().await;
    report_october(&app, THING, 4 * 24).await;
    let october = usage_of(&app, "2025-10").await.json;
    let bytes = bytes_in(&app, "2025-10").await;
    let expect_days = async |days: u64| {
        catch_up(&app).await;
        pass_days(&app, 1).await;
        assert_eq!(bytes_in(&app, "2025-11").await, bytes / 4 * days);
        assert_eq!(usage_of(&app, "2025-10").await.json, october);
    };

    let last_day = format!("{METRICS}?from=2025-10-04&to=2025-10-05");
    app.delete(&last_day).await.is(200);
    expect_days(3).await;
    report_october(&app, THING, 4 * 24).await;
    expect_days(4).await;
    app.patch("/v1/domains/acme", json!({"retention": "7d"}))
        .await
        .is(200);
    expect_days(0).await;
    // The shorter retention is undone in time.
    app.patch("/v1/domains/acme", json!({"retention": null}))
        .await
        .is(200);
    expect_days(4).await;
    // The thing is deleted before the worker has seen that its rows are gone.
    app.delete(&format!("{METRICS}?from=0&to=now"))
        .await
        .is(200);
    app.delete(THING).await.is(202);
    expect_days(0).await;
}

#[tokio::test]
async fn readings_count_even_if_they_are_past_retention_before_their_day_closes() {
    let app = App::with_domain().await;
    let brief = json!({"retention": "1h", "confirm_retention": true});
    app.patch("/v1/domains/acme", brief).await.is(200);
    app.post(METRICS, json!({"v": 1})).await.is(200);
    pass_days(&app, 1).await;
    app.get(USAGE)
        .await
        .has(json!({"readings": 1, "bytes_stored": 0}));
}
