//! Readings whose time is missing, impossible, ambiguous, or in a property other than `timestamp`.

use super::*;

const DOMAIN_METRICS: &str = "/v1/domains/acme/metrics";

/// One property of each of a thing's readings.
async fn values(app: &App, thing: &str, name: &str) -> Value {
    column(rows(app, thing).await.as_array().unwrap(), name)
}

fn three_instants() -> Value {
    json!([
        NOW,
        "2025-11-20T12:00:00.000000001Z",
        "2025-11-20T12:00:00.000000002Z"
    ])
}

#[tokio::test]
async fn several_values_with_no_time_are_all_kept_in_order() {
    let app = App::with_domain().await;
    let key = thing_key(&app).await;
    let ingest = ingest_key(&app).await;
    // When the server retries a throttled write, it must not add a second row.
    throttle(&app, 1);
    app.without_token()
        .post(
            &format!("/api/v1/{key}/telemetry"),
            "[{v: 3}, {v: 1}, {v: 2}]",
        )
        .await
        .is(200);
    app.post(
        &format!("{THINGS}/json/metrics"),
        json!([{"v": 3}, {"v": 1}, {"v": 2}]),
    )
    .await
    .has(json!({"stored": 3}));
    ingest
        .post("/write", "m v=3\nm v=1\nm w=7\nm v=2")
        .await
        .is(204);
    let pack =
        json!([{"bn": "pack/", "n": "v", "v": 3}, {"n": "v", "v": 1}, {"n": "v", "t": 0, "v": 2}]);
    app.with_header("content-type", "application/senml+json")
        .post(DOMAIN_METRICS, pack)
        .await
        .is(200);
    let updates = [3, 1, 2].map(|value| json!({"delta_t": 0, "field1": value}));
    let bulk = json!({"write_api_key": ingest.token, "updates": updates});
    app.without_token()
        .post("/channels/7/bulk_update.json", bulk)
        .await
        .is(202);

    for (thing, field) in [
        ("t1", "v"),
        ("json", "v"),
        ("m", "m.v"),
        ("pack", "v"),
        ("7", "field1"),
    ] {
        assert_eq!(
            values(&app, thing, field).await,
            json!([3, 1, 2]),
            "{thing}"
        );
        assert_eq!(
            values(&app, thing, "timestamp").await,
            three_instants(),
            "{thing}"
        );
    }
    assert_eq!(
        values(&app, "m", "m.w").await,
        json!([7, null, null]),
        "other fields share the first row"
    );
}

#[tokio::test]
async fn a_delta_of_zero_follows_the_update_before_it() {
    let app = App::with_domain().await;
    let updates = json!([
        {"created_at": "2025-11-20T08:00:00Z", "field1": 1}, {"delta_t": 0, "field1": 2},
        {"delta_t": 5, "field1": 3}, {"delta_t": 0, "field2": 4},
    ]);
    let bulk = json!({"write_api_key": thing_key(&app).await, "updates": updates});
    app.without_token()
        .post("/channels/7/bulk_update.json", bulk)
        .await
        .is(202);
    let expected = json!([
        {"timestamp": "2025-11-20T08:00:00Z", "field1": 1},
        {"timestamp": "2025-11-20T08:00:00.000000001Z", "field1": 2},
        {"timestamp": "2025-11-20T08:00:05Z", "field1": 3, "field2": 4},
    ]);
    assert_eq!(rows(&app, "t1").await, expected);
}

#[tokio::test]
async fn a_live_reading_with_an_impossible_time_gets_its_arrival_time() {
    let app = App::with_domain().await;
    let key = thing_key(&app).await;
    let telemetry = format!("/api/v1/{key}/telemetry");
    let ahead = app.now().as_millisecond() + 3 * 3_600_000;
    for (ts, as_array) in [
        (json!(ahead), false),
        (json!(5_000), true),
        (json!("soon"), false),
    ] {
        let reading = json!({"ts": ts, "values": {"v": 1}});
        app.without_token()
            .post(
                &telemetry,
                if as_array { json!([reading]) } else { reading },
            )
            .await
            .is(200);
        let newest = app.get(&format!("{METRICS}?order=desc&limit=1")).await;
        assert_eq!(
            newest.items(),
            [json!({"timestamp": app.now(), "ts": ts, "v": 1})]
        );
        app.advance(1);
    }
    let history = json!([{"ts": 5_000, "values": {"v": 1}}, {"ts": 6_000, "values": {"v": 2}}]);
    app.without_token()
        .post(&telemetry, history)
        .await
        .refuses(400, "earliest");

    let bulk = json!({"write_api_key": key, "updates": [{"created_at": "1970-01-01T00:00:09Z", "field1": 4}]});
    app.without_token()
        .post("/channels/7/bulk_update.json", bulk)
        .await
        .is(202);
    let expected =
        json!({"timestamp": app.now(), "created_at": "1970-01-01T00:00:09Z", "field1": 4});
    assert_eq!(rows(&app, "t1").await[3], expected);
}

#[tokio::test]
async fn no_reading_is_lost_in_the_repeated_hour_when_summer_time_ends() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"timezone": "Europe/Berlin"}))
        .await
        .is(200);
    let key = thing_key(&app).await;
    let reading = |time: &str| json!({"timestamp": format!("2026-10-25T{time}:00"), "v": 1});
    let first_pass: jiff::Timestamp = "2026-10-25T00:30:05Z".parse().unwrap();
    app.advance(first_pass.as_second() - app.now().as_second());
    for _ in 0..2 {
        app.post(METRICS, reading("02:30")).await.is(200);
        let update = format!(
            "/update?api_key={key}&field1=1&created_at=2026-10-25+02:30:00&timezone=Europe/Berlin"
        );
        app.without_token().get(&update).await.is(200);
        app.advance(3_600);
    }
    let both = ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"];
    assert_eq!(
        rows(&app, "t1").await,
        json!(both.map(|at| json!({"timestamp": at, "v": 1, "field1": 1})))
    );

    app.advance(86_400);
    let batch = format!("{THINGS}/batch/metrics");
    app.post(&batch, reading("02:30"))
        .await
        .refuses(422, "happens twice");
    app.post(&batch, json!([reading("02:30"), reading("02:30")]))
        .await
        .is(200);
    assert_eq!(values(&app, "batch", "timestamp").await, json!(both));
}

#[tokio::test]
async fn a_time_under_another_usual_key_counts_if_it_is_absolute_and_accepted() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"retention": "1y"}))
        .await
        .is(200);
    app.advance(5);
    let own = "2025-06-15T15:06:40Z";
    let cases = [
        ("Time", json!("2025-06-15T17:06:40+02:00"), true),
        ("datetime", json!(own), true),
        ("epoch", json!(1_750_000_000), true),
        ("unixtime", json!("1750000000000"), true),
        ("measuredAt", json!(own), true),
        ("Time", json!("2025-06-15T17:06:40"), false),
        ("epoch", json!(12), false),
        ("eventTime", json!(own), true),
        ("time_ms", json!(1_750_000_000_000_i64), true),
        ("time_ms", json!(1_750_000_000), false),
        ("datetime", json!("2041-01-01T00:00:00Z"), false),
        ("datetime", json!("2010-01-01T00:00:00Z"), false),
        ("created_at", json!(own), false),
    ];
    for (index, (key, time, is_taken)) in cases.into_iter().enumerate() {
        app.post(
            &format!("{THINGS}/s{index}/metrics"),
            json!({key: time, "v": 1}),
        )
        .await
        .is(200);
        let expected = if is_taken {
            json!({"timestamp": own, "v": 1})
        } else {
            json!({"timestamp": app.now(), key: time, "v": 1})
        };
        assert_eq!(
            rows(&app, &format!("s{index}")).await,
            json!([expected]),
            "{key}: {time}"
        );
    }
    let dry_run = app
        .post(
            &format!("{METRICS}?dry_run=true"),
            json!({"epoch": 1_750_000_000, "v": 1}),
        )
        .await;
    dry_run.has(json!({"preview": {"earliest": own}}));
}

#[tokio::test]
async fn created_at_counts_only_where_it_varies_for_one_thing() {
    let app = App::with_domain().await;
    let [first, second] = ["2025-06-15T15:00:00Z", "2025-06-15T16:00:00Z"];
    let batch = [
        ("varies", first),
        ("varies", second),
        ("fixed", second),
        ("fixed", second),
    ];
    let batch = batch.map(|(thing, at)| json!({"thing": thing, "created_at": at, "v": 1}));
    app.post(DOMAIN_METRICS, json!(batch))
        .await
        .has(json!({"stored": 4}));
    assert_eq!(
        values(&app, "varies", "timestamp").await,
        json!([first, second])
    );
    assert_eq!(
        values(&app, "fixed", "created_at").await,
        json!([second, second])
    );
    assert_eq!(values(&app, "fixed", "timestamp").await[0], NOW);

    // Old readings whose times are in an unknown property must not be stored at the current time.
    app.post(
        METRICS,
        json!([{"zeit": first, "v": 1}, {"zeit": second, "v": 2}]),
    )
    .await
    .refuses(422, "`zeit`");
    app.post(
        METRICS,
        json!([{"t": 1_750_000_000, "v": 1}, {"t": 1_750_000_060, "v": 2}]),
    )
    .await
    .refuses(422, "`t`");
}
