//! Aggregates over the weekly windows of `during`.

use super::buckets;
use crate::support::*;

#[tokio::test]
async fn only_values_within_a_window_count_and_each_counts_once() {
    let app = App::with_domain().await;
    // Each hour of the week from Monday 00:00 in Berlin.
    let week = readings(
        "2025-11-09T23:00:00Z",
        3_600,
        168,
        |hour| json!({"v": hour}),
    );
    app.post(METRICS, week).await.is(200);
    for source in ["rows", "blocks"] {
        for (windows, count, first, last) in [
            ("mon-fri,08:00-15:00", 35, 8, 110),
            ("mon,08:00-12:00&during=mon,10:00-15:00", 7, 8, 14),
            ("Tue,thu", 48, 24, 95),
            ("fri,22:00-06:00", 8, 118, 125),
            ("sun,22:00-02:00", 4, 0, 167),
            ("sun-mon,18:00-24:00", 12, 18, 167),
            ("9:00-9:30", 7, 9, 153),
            ("mon-sun", 168, 0, 167),
        ] {
            let query = format!("fn=count,first,last&tz=Europe/Berlin&during={windows}");
            let items = buckets(&app, &query).await;
            let expected = json!({"v.count": count, "v.first": first, "v.last": last});
            assert!(
                contains(&items[0], &expected),
                "{source} {windows}: {items:?}"
            );
        }
        app.run_worker().await;
        app.advance(6 * 3_600);
        app.run_worker().await;
    }
}

#[tokio::test]
async fn intervals_are_split_at_the_edges_of_windows_whatever_the_buckets() {
    let app = App::with_domain().await;
    // Two readings a week apart, from a Monday. The value grows by 1 each hour.
    let ends = readings(
        "2025-11-10T00:00:00Z",
        168 * 3_600,
        2,
        |end| json!({"v": 168 * end}),
    );
    app.post(METRICS, ends).await.is(200);
    for size in ["", "every=1d", "every=5h&limit=2", "every=1d&offset=9h"] {
        let query = format!("fn=increase,integral,coverage&during=mon-fri,08:00-15:00&{size}");
        let items = buckets(&app, &query).await;
        for (name, expected) in [
            ("v.increase", 35.0),
            ("v.integral", 35.0 * 59.5),
            ("v.coverage", 35.0 * 3_600.0),
        ] {
            let total: f64 = items.iter().map(|item| item[name].as_f64().unwrap()).sum();
            assert!((total - expected).abs() < 1e-6, "{size} {name}: {total}");
        }
    }
    let days = buckets(&app, "fn=time_mean&every=1d&during=sat-sun,06:00-18:00").await;
    let starts = json!(["2025-11-15T00:00:00Z", "2025-11-16T00:00:00Z"]);
    assert_eq!(column(&days, "timestamp"), starts);
    app.get(&format!("{METRICS}/aggregate?fn=increase&during=mon"))
        .await
        .warns("of a `during` window lies between readings");
}

#[tokio::test]
async fn a_single_bucket_without_a_reading_starts_with_its_first_window() {
    let app = App::with_domain().await;
    let noons = readings(
        "2025-11-10T12:00:00Z",
        86_400,
        3,
        |day| json!({"v": 24 * day}),
    );
    app.post(METRICS, noons).await.is(200);
    let items = buckets(&app, "fn=increase&during=00:00-06:00").await;
    assert_eq!(column(&items, "timestamp"), json!(["2025-11-11T00:00:00Z"]));
    assert_eq!(column(&items, "v.increase"), json!([12]));
}

#[tokio::test]
async fn a_night_is_shorter_or_longer_when_the_clocks_change() {
    let app = App::with_domain().await;
    let ends = readings("2025-01-01T00:00:00Z", 320 * 86_400, 2, |_| json!({"v": 1}));
    app.post(METRICS, ends).await.is(200);
    for (range, window, hours) in [
        ("from=2025-03-29&to=2025-03-31", "sat,22:00-06:00", 7),
        ("from=2025-10-25&to=2025-10-27", "sat,22:00-06:00", 9),
        ("from=2025-03-29&to=2025-03-31", "sun,02:00-04:00", 1),
        ("from=2025-10-25&to=2025-10-27", "sun,02:00-02:30", 1),
    ] {
        let query = format!("fn=coverage&tz=Europe/Berlin&{range}&during={window}");
        let items = buckets(&app, &query).await;
        assert_eq!(items[0]["v.coverage"], hours * 3_600, "{range} {window}");
    }
}

#[tokio::test]
async fn a_fill_repeats_only_values_that_count_on_every_page() {
    let app = App::with_domain().await;
    let body = json!([
        {"timestamp": "2025-11-09T10:00:00Z", "v": 1},
        {"timestamp": "2025-11-09T20:00:00Z", "v": 100},
        {"timestamp": "2025-11-11T10:00:00Z", "v": 2},
        {"timestamp": "2025-11-12T20:00:00Z", "v": 200},
    ]);
    app.post(METRICS, body).await.is(200);
    let query = "fn=last,mean&every=1d&fill=previous&from=2025-11-10&to=2025-11-14";
    for limit in [1, 3, 100] {
        let days = buckets(&app, &format!("{query}&during=08:00-15:00&limit={limit}")).await;
        assert_eq!(column(&days, "v.last"), json!([1, 2, 2, 2]), "{limit}");
        assert_eq!(column(&days, "v.mean"), json!([null, 2, 2, 2]), "{limit}");
    }
}

#[tokio::test]
async fn a_window_that_means_nothing_is_refused() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let too_many = ["mon"; 33].join("&during=");
    for (windows, status, cause) in [
        ("weekdays", 400, "is not a day"),
        ("mon,", 400, "is not a day"),
        ("8-15", 400, "write it as 08:00-15:00"),
        ("08:00-24:01", 400, "from 00:00 to 24:00"),
        ("08:60-09:00", 400, "not a range of hours"),
        ("08:00-08:00", 400, "00:00-24:00"),
        ("08:00-09:00,10:00-11:00", 400, "two ranges of hours"),
        (&too_many, 422, "at most 32"),
        ("mon&fn=time_mean&every=1d&fill=previous", 422, "fill=null"),
    ] {
        app.get(&format!("{METRICS}/aggregate?during={windows}"))
            .await
            .refuses(status, cause);
    }
}

#[tokio::test]
async fn an_interval_that_crosses_too_many_windows_is_refused() {
    let app = App::with_domain().await;
    let fields = |_| json!({"a": 1, "b": 1, "c": 1, "d": 1, "e": 1});
    let body = readings("2001-01-01T00:00:00Z", 9_000 * 86_400, 2, fields);
    app.post(METRICS, body).await.is(200);
    let windows = String::from_iter((0..24).map(|hour| format!("&during={hour}:00-{hour}:30")));
    app.get(&format!("{METRICS}/aggregate?fn=coverage{windows}"))
        .await
        .refuses(422, "shorter range");
}
