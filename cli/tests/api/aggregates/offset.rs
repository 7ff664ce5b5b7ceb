//! Buckets whose edges are moved with `offset`.

use super::buckets;
use crate::support::*;

/// A reading on each hour from `start`.
async fn hourly(start: &str, count: i64) -> App {
    let app = App::with_domain().await;
    let body = readings(start, 3_600, count, |_| json!({"v": 1}));
    app.post(METRICS, body).await.is(200);
    app
}

#[tokio::test]
async fn days_start_at_the_same_clock_time_across_a_clock_change() {
    let app = hourly("2025-03-28T08:00:00Z", 71).await;
    let starts = json!([
        "2025-03-28T09:00:00+01:00",
        "2025-03-29T09:00:00+01:00",
        "2025-03-30T09:00:00+02:00"
    ]);
    for query in [
        "every=1d&offset=9h",
        "every=1d&offset=9h&limit=1&fill=null",
        "every=1d&offset=-15h",
        "every=24h&offset=540m",
    ] {
        let days = buckets(&app, &format!("{query}&fn=count&tz=Europe/Berlin")).await;
        assert_eq!(column(&days, "timestamp"), starts, "{query}");
        assert_eq!(column(&days, "v.count"), json!([24, 23, 24]), "{query}");
    }
    for offset in ["9h", "-15h"] {
        let statement = format!(
            "SELECT count(v) FROM metrics WHERE time >= '2025-03-28T08:00:00Z' AND \
             time < '2025-03-31T07:00:00Z' GROUP BY time(1d, {offset}) tz('Europe/Berlin')"
        );
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("q", &statement)
            .finish();
        let reply = app.post("/query?db=acme", form).await.is(200);
        assert_eq!(
            reply["results"][0]["series"][0]["values"],
            json!([[starts[0], 24], [starts[1], 23], [starts[2], 24]])
        );
    }
}

#[tokio::test]
async fn an_edge_at_a_skipped_or_repeated_time_is_where_the_clock_first_passes_it() {
    let query = "every=1d&offset=150m&fn=count&tz=Europe/Berlin";
    let spring = buckets(&hourly("2025-03-29T02:00:00Z", 47).await, query).await;
    assert_eq!(spring[1]["timestamp"], "2025-03-30T03:00:00+02:00");
    assert_eq!(column(&spring, "v.count"), json!([23, 24]));
    let autumn = buckets(&hourly("2025-10-25T01:00:00Z", 49).await, query).await;
    assert_eq!(autumn[1]["timestamp"], "2025-10-26T02:30:00+02:00");
    assert_eq!(column(&autumn, "v.count"), json!([24, 25]));
}

#[tokio::test]
async fn weeks_months_and_years_can_start_on_another_day() {
    let app = hourly("2024-03-06T12:00:00Z", 1).await;
    for (query, start) in [
        ("every=1w&offset=-1d", "2024-03-03T00:00:00Z"),
        ("every=1mo&offset=14d", "2024-02-15T00:00:00Z"),
        ("every=1mo&offset=-1d", "2024-02-29T00:00:00Z"),
        ("every=3mo&offset=1mo", "2024-02-01T00:00:00Z"),
        ("every=1y&offset=3mo", "2023-04-01T00:00:00Z"),
        ("every=6h&offset=9h", "2024-03-06T09:00:00Z"),
    ] {
        assert_eq!(buckets(&app, query).await[0]["timestamp"], start, "{query}");
    }
    for (query, status, cause) in [
        ("offset=9h", 422, "needs `every`"),
        ("offset=9h&points=10", 422, "needs `every`"),
        ("every=1mo&offset=30d", 422, "below 28d"),
        ("every=1d&offset=1mo", 422, "needs an `every` in months"),
        ("every=1d&offset=09:00", 400, "such as 9h"),
    ] {
        app.get(&format!("{METRICS}/aggregate?{query}"))
            .await
            .refuses(status, cause);
    }
}
