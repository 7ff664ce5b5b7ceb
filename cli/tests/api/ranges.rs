//! Reading and deleting ranges of readings, with pagination.

mod across_things;
mod large_rows;
mod sparse_fields;

use crate::support::*;

#[tokio::test]
async fn every_order_and_page_size_returns_all_2500_readings() {
    let app = App::with_domain().await;
    let body = readings(
        "2025-11-01T00:00:00Z",
        60,
        2_500,
        |index| json!({"v": index}),
    );
    app.post(&format!("{METRICS}?mode=replace"), body)
        .await
        .has(json!({"stored": 2_500}));
    let first = app.get(METRICS).await;
    assert!(first.items().len() == 1_000 && first["next"].is_string());
    for query in ["", "?limit=1000", "?limit=10000", "?limit=499&from=-30d"] {
        assert_eq!(
            column(&app.all(&format!("{METRICS}{query}")).await, "v"),
            (0..2_500).collect::<Value>(),
            "{query}"
        );
    }
    assert_eq!(
        column(&app.all(&format!("{METRICS}?order=desc")).await, "v"),
        (0..2_500).rev().collect::<Value>()
    );
    app.get(&format!("{METRICS}/aggregate?fn=count"))
        .await
        .has(json!({"items": [{"v.count": 2_500}]}));
    app.get(&format!("{METRICS}?limit=2500"))
        .await
        .has(json!({"next": null}));

    let lines = app
        .with_header("accept", "application/x-ndjson")
        .get(&format!("{METRICS}?limit=2000"))
        .await;
    let rest = lines.header("link").split(['<', '>']).nth(1).unwrap();
    let rest = app.get(&format!("{rest}&format=ndjson")).await;
    assert_eq!(
        (lines.text().lines().count(), rest.text().lines().count()),
        (2_000, 500)
    );
    assert!(
        rest.text()
            .ends_with("{\"timestamp\":\"2025-11-02T17:39:00Z\",\"v\":2499}\n")
    );
}

#[tokio::test]
async fn from_is_inclusive_and_to_exclusive_in_every_spelling() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings(
            "2025-06-15T14:00:00Z",
            3_600,
            10,
            |index| json!({"hour": 14 + index}),
        ),
    )
    .await
    .is(200);
    for (query, hours) in [
        (
            "from=2025-06-15T17:00:00+02:00&to=2025-06-15T19:00:00%2B02:00",
            json!([15, 16]),
        ),
        (
            "from=2025-06-15T15:00:00.000000001Z&to=2025-06-15T17:00:00.000000001Z",
            json!([16, 17]),
        ),
        ("from=2025-06-16&tz=Europe/Berlin", json!([22, 23])),
        ("to=2025-06-15+17:00&tz=+02:00", json!([14])),
        ("from=1750024800000&to=now", json!([22, 23])),
        ("from=-24h", json!([])),
        ("from=1750024800&to=1750024800", json!([])),
    ] {
        assert_eq!(
            column(&app.all(&format!("{METRICS}?{query}")).await, "hour"),
            hours,
            "{query}"
        );
    }
}

#[tokio::test]
async fn pages_can_end_within_a_second() {
    let app = App::with_domain().await;
    let burst =
        (0..30).map(|index| json!({"timestamp": 1_750_000_000_000_000_000_i64 + index * 99_999_999, "v": index}));
    app.post(METRICS, burst.collect::<Value>()).await.is(200);
    assert_eq!(
        column(&app.all(&format!("{METRICS}?limit=4")).await, "v"),
        (0..30).collect::<Value>()
    );
    assert_eq!(
        column(
            &app.all(&format!("{METRICS}?limit=4&order=desc")).await,
            "v"
        ),
        (0..30).rev().collect::<Value>()
    );
}

#[tokio::test]
async fn a_range_delete_takes_exactly_its_range() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings(
            "2025-11-01T00:00:00Z",
            86_400,
            5,
            |index| json!({"day": index + 1}),
        ),
    )
    .await
    .is(200);
    app.delete(&format!("{METRICS}?from=2025-11-02"))
        .await
        .refuses(422, "`to`");
    let deleted = app
        .delete(&format!("{METRICS}?from=2025-11-02&to=2025-11-04"))
        .await
        .is(200);
    assert_eq!(deleted.json, json!({"deleted": 2, "next": null}));
    assert_eq!(column(&app.all(METRICS).await, "day"), json!([1, 4, 5]));
}

#[tokio::test]
async fn a_file_with_no_limit_is_complete_or_refused() {
    let app = App::with_domain().await;
    let replace = format!("{METRICS}?mode=replace");
    for start in ["2025-11-01T00:00:00Z", "2025-11-02T00:00:00Z"] {
        app.post(
            &replace,
            readings(start, 1, 5_100, |index| json!({"v": index})),
        )
        .await
        .is(200);
    }
    for (path, lines) in [
        (format!("{METRICS}?format=csv"), 10_201),
        ("/v1/domains/acme/metrics?format=ndjson".into(), 10_200),
    ] {
        let reply = app.get(&path).await.is(200);
        assert_eq!(
            (
                reply.text().lines().count(),
                reply.headers.contains_key("link")
            ),
            (lines, false),
            "{path}"
        );
    }
    app.get(&format!("{METRICS}/aggregate?every=1s&format=csv"))
        .await
        .refuses(422, "`limit`");

    let long = "x".repeat(300_000);
    for start in ["2025-11-03T00:00:00Z", "2025-11-04T00:00:00Z"] {
        app.post(&replace, readings(start, 1, 8, |_| json!({"text": long})))
            .await
            .is(200);
    }
    let too_large = format!("{METRICS}?format=csv&from=2025-11-03");
    app.get(&too_large)
        .await
        .refuses(422, "`limit`")
        .refuses(422, "thingstead export");
    assert!(
        app.get(&format!("{too_large}&limit=100"))
            .await
            .is(200)
            .headers
            .contains_key("link")
    );
}

#[tokio::test]
async fn a_file_of_latest_values_has_every_thing() {
    let app = App::with_domain().await;
    let body =
        Value::from_iter((0..120).map(|index| json!({"thing": format!("t{index}"), "v": 1})));
    app.post("/v1/domains/acme/metrics", body).await.is(200);
    assert_eq!(
        app.get("/v1/domains/acme/metrics/latest?format=csv")
            .await
            .is(200)
            .text()
            .lines()
            .count(),
        121
    );
}

/// The items of every page, and the read units that the pages cost together.
async fn page_through(app: &App, path: &str) -> (Vec<Value>, f64) {
    let mut items = Vec::new();
    let mut units = 0.0;
    let mut next = path.to_owned();
    loop {
        let page = app.get(&next).await.is(200);
        items.extend_from_slice(page.items());
        units += page.cost()[0];
        let Some(cursor) = page["next"].as_str() else {
            return (items, units);
        };
        next = format!("{path}&cursor={cursor}");
    }
}
