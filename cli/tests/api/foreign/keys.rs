//! Rows whose partition keys or sort keys are not in Thingstead's own format.

use std::collections::BTreeSet;

use jiff::{Timestamp, tz::Offset};

use crate::support::*;

/// Formats an epoch second in one of twelve ways.
fn spell(second: i64, way: usize) -> String {
    let local = |minutes: i32, format: &str| {
        let offset = Offset::from_seconds(minutes * 60).unwrap();
        offset
            .to_datetime(Timestamp::from_second(second).unwrap())
            .strftime(format)
            .to_string()
    };
    match way {
        0 => second.to_string(),
        1 => format!("{second}000"),
        2 => format!("{second}.0"),
        3 => format!("{second}000000000"),
        4 => local(0, "%F %T+00:00"),
        5 => local(180, "%FT%T.0000000+03:00"),
        6 => local(-570, "%FT%T-0930"),
        7 => local(0, "%FT%T"),
        8 => local(0, "%Y/%m/%d %T"),
        9 => local(0, "%Y%m%dT%H%M%SZ"),
        10 => local(60, "%F %T +0100 CET"),
        _ => local(0, "%FT%TZ"),
    }
}

/// Processes the stream, and lets the functions' caches expire.
async fn catch_up(app: &App) {
    app.drain_stream().await;
    app.advance(5);
}

#[tokio::test]
async fn rows_are_read_at_the_right_time_in_any_sort_key_format() {
    let mut random = fastrand::Rng::with_seed(13);
    let app = App::with_domain().await;
    let start = 1_740_960_000;
    let mut seconds: BTreeSet<i64> = (0..150)
        .map(|_| start + random.i64(0..3 * 86_400))
        .collect();
    for second in &seconds {
        app.put_row(&spell(*second, random.usize(0..12)), json!({"at": second}))
            .await;
    }
    let keys = app.items("metrics").await;
    catch_up(&app).await;

    for has_blocks in [false, true] {
        assert_eq!(
            app.digests("day#").await.len(),
            if has_blocks { 3 } else { 0 }
        );
        assert_eq!(column(&app.all(METRICS).await, "at"), json!(seconds));
        for _ in 0..8 {
            let from = start + random.i64(-3_600..3 * 86_400);
            let to = from + random.i64(0..86_400);
            let is_desc = random.bool();
            let mut expected = Vec::from_iter(seconds.range(from..to));
            if is_desc {
                expected.reverse();
            }
            let order = if is_desc { "desc" } else { "asc" };
            let path = format!(
                "{METRICS}?from={from}&to={to}&order={order}&limit={}",
                random.usize(3..30)
            );
            assert_eq!(
                column(&app.all(&path).await, "at"),
                json!(expected),
                "{path}"
            );
        }
        let figures = json!({"items": [{"at.count": seconds.len(), "at.first": seconds.first()}], "warnings": null});
        app.get(&format!("{METRICS}/aggregate?fn=count,first"))
            .await
            .has(figures);
        app.get(&format!("{METRICS}/latest"))
            .await
            .has(json!({"fields": {"at": {"value": seconds.last()}}}));
        app.run_worker().await;
    }
    assert_eq!(app.items("metrics").await, keys);

    // A script replaces the thing's item, and writes into a day that has a block.
    app.put_item("things", json!({"domain": "acme", "thing": "t1"}))
        .await;
    app.put_row(&spell(start, 1), json!({"at": start})).await;
    seconds.insert(start);
    catch_up(&app).await;
    assert_eq!(column(&app.all(METRICS).await, "at"), json!(seconds));

    let cut = start + 86_400;
    let deleted = json!({"deleted": seconds.range(..cut).count()});
    app.delete(&format!("{METRICS}?from={start}&to={cut}"))
        .await
        .has(deleted);
    assert_eq!(
        app.items("metrics").await.len(),
        seconds.range(cut..).count()
    );
}

#[tokio::test]
async fn a_reply_that_would_lack_rows_is_refused_and_a_key_that_is_no_time_blocks_nothing() {
    let app = App::new().await;
    app.post(
        "/v1/domains",
        json!({"domain": "acme", "timezone": "Europe/Berlin"}),
    )
    .await
    .is(201);
    app.post(
        METRICS,
        json!({"timestamp": "2025-08-11T12:00:00Z", "n": 1}),
    )
    .await
    .is(200);
    app.put_row("später", json!({"n": 0})).await;
    app.get(METRICS)
        .await
        .has(json!({"items": [{"n": 1}]}))
        .warns("skipped");

    app.put_row("1754924400", json!({"n": 2})).await;
    app.get(METRICS).await.refuses(409, "thingstead rebuild");
    app.post(&format!("{METRICS}/rebuild"), "").await.is(200);
    assert_eq!(column(&app.all(METRICS).await, "n"), json!([1, 2]));

    // In Berlin, a script could mean UTC as well as local time.
    app.put_row("2025-08-11T15:00:00", json!({"n": 3})).await;
    app.run_worker().await;
    app.get(&format!(
        "{METRICS}/aggregate?from=2025-08-11T13:00:00Z&to=2025-08-11T13:30:00Z"
    ))
    .await
    .is(409);
    app.post(
        METRICS,
        json!({"timestamp": "2025-08-12T12:00:00Z", "n": 4}),
    )
    .await
    .is(200);
    app.post(&format!("{METRICS}/rebuild?key_zone=Europe/Berlin"), "")
        .await
        .is(200);
    assert_eq!(column(&app.all(METRICS).await, "n"), json!([1, 3, 2, 4]));
}

#[tokio::test]
async fn an_unescaped_key_belongs_to_the_only_thing_that_fits_and_never_to_two_domains() {
    let app = App::new().await;
    for domain in ["example.com", "example.com.pump"] {
        app.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
    }
    let pump = "/v1/domains/example.com/things/pump.1";
    let rival = "/v1/domains/example.com.pump/things";
    let script = async |timestamp: &str, n: i64| {
        app.put_item(
            "metrics",
            json!({"domain.thing": "example.com.pump.1", "timestamp": timestamp, "n": n}),
        )
        .await;
        catch_up(&app).await;
    };
    app.post(
        &format!("{pump}/metrics"),
        json!({"timestamp": "2025-08-11T15:00:01Z", "n": 2}),
    )
    .await
    .is(200);
    script("2025-08-11T15:00:00Z", 1).await;
    script("1754924402000", 3).await;
    assert_eq!(
        column(&app.all(&format!("{pump}/metrics")).await, "n"),
        json!([1, 2, 3])
    );
    app.get(&format!("{pump}/metrics/latest"))
        .await
        .has(json!({"fields": {"n": {"value": 3}}}));
    let count = app
        .get("/query?db=example.com&q=SHOW+MEASUREMENTS")
        .await
        .is(200);
    assert!(!count.text().contains("error"), "{}", count.text());

    assert!(app.all(rival).await.is_empty());
    app.post(rival, json!({"thing": "1"}))
        .await
        .refuses(409, "another name");
    app.post(&format!("{rival}/1/metrics"), json!({"n": 9}))
        .await
        .refuses(409, "another name");

    // Only a script can register the second thing that fits the key. After that, neither thing
    // shows the rows.
    app.put_item(
        "things",
        json!({"domain": "example.com.pump", "thing": "1"}),
    )
    .await;
    app.get(&format!("{rival}/1/metrics"))
        .await
        .refuses(409, "--assign");
    app.get(&format!("{pump}/metrics"))
        .await
        .refuses(409, "--assign");
    app.delete(&format!("{rival}/1")).await.is(202);
    app.settle().await;
    assert_eq!(app.all(&format!("{pump}/metrics")).await.len(), 3);

    app.delete(pump).await.is(202);
    app.settle().await;
    assert!(app.items("metrics").await.is_empty());
    app.post(rival, json!({"thing": "1"})).await.is(201);
}

#[tokio::test]
async fn retention_sets_and_removes_the_ttl_of_rows_with_foreign_keys() {
    let app = App::new().await;
    app.post("/v1/domains", json!({"domain": "acme", "retention": "1y"}))
        .await
        .is(201);
    app.post("/v1/domains/acme/things", json!({"thing": "pump.1"}))
        .await
        .is(201);
    for key in ["acme.t1", "acme.pump.1"] {
        app.put_item(
            "metrics",
            json!({"domain.thing": key, "timestamp": "1754924400000", "n": 1}),
        )
        .await;
    }
    let stamped = async || {
        app.items("metrics")
            .await
            .iter()
            .filter(|row| row.contains_key("$expires"))
            .count()
    };
    app.run_worker().await;
    assert_eq!(stamped().await, 2);
    app.patch("/v1/domains/acme", json!({"retention": null}))
        .await
        .is(200);
    app.settle().await;
    assert_eq!(stamped().await, 0);
}

#[tokio::test]
async fn a_thing_that_is_created_later_gets_the_rows_under_its_unescaped_key() {
    let app = App::with_domain().await;
    app.put_item(
        "metrics",
        json!({"domain.thing": "acme.pump.1", "timestamp": "2025-08-11T15:00:00Z", "n": 1}),
    )
    .await;
    app.run_worker().await;
    app.post("/v1/domains/acme/things", json!({"thing": "pump.1"}))
        .await
        .is(201);
    app.run_worker().await;
    app.get("/v1/domains/acme/things/pump.1/metrics")
        .await
        .has(json!({"items": [{"n": 1}]}));
}
