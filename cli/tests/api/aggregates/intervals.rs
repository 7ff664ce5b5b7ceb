//! Aggregate functions over the intervals between values: `increase`, `integral`, `time_above`,
//! `time_below` and `max_gap`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::support::*;

/// Writes the field `v`, at times in 2025 that are given as `MM-DDTHH:MM`.
pub(super) async fn with_values(values: Value) -> App {
    let app = App::with_domain().await;
    let reading = |(time, value): (&String, &Value)| json!({"timestamp": format!("2025-{time}Z"), "v": value});
    app.post(
        METRICS,
        Value::from_iter(values.as_object().unwrap().iter().map(reading)),
    )
    .await
    .is(200);
    app
}

pub(super) async fn figures(app: &App, function: &str, query: &str) -> Value {
    column(
        &app.all(&format!("{METRICS}/aggregate?fn={function}&{query}"))
            .await,
        &format!("v.{function}"),
    )
}

pub(super) fn hours(hours: &[u32]) -> Value {
    hours.iter().map(|hours| hours * 3_600).collect()
}

#[tokio::test]
async fn time_above_is_split_at_the_edges_of_buckets_and_ranges() {
    let on_and_off = json!({"03-03T22:00": true, "03-04T01:00": false, "03-05T20:00": true, "03-08T02:00": false});
    let app = with_values(on_and_off).await;
    for query in [
        "every=1d",
        "every=1d&limit=1",
        "every=1d&fill=previous&limit=2",
    ] {
        let days = figures(&app, "time_above", &format!("threshold=0.5&{query}")).await;
        assert_eq!(days, hours(&[2, 1, 4, 24, 24, 2]), "{query}");
    }
    assert_eq!(
        figures(
            &app,
            "time_above",
            "threshold=0.5&from=2025-03-06&to=2025-03-07"
        )
        .await,
        hours(&[24])
    );
    assert_eq!(
        figures(
            &app,
            "time_below",
            "threshold=0.5&from=2025-03-04&to=2025-03-05"
        )
        .await,
        hours(&[23])
    );
}

#[tokio::test]
async fn a_meter_that_is_read_at_midnight_gives_each_month_its_own_increase() {
    let app =
        with_values(json!({"07-31T22:00": 100, "08-31T22:00": 300, "09-30T22:00": 650})).await;
    let reply = app
        .get(&format!(
            "{METRICS}/aggregate?fn=increase&every=1mo&tz=Europe/Berlin"
        ))
        .await
        .is(200);
    assert_eq!(column(reply.items(), "v.increase"), json!([200, 350, 0]));
    assert!(reply["warnings"].is_null());
    app.get(&format!("{METRICS}/aggregate?fn=increase&every=1d"))
        .await
        .warns("`increase` is estimated");
}

#[tokio::test]
async fn a_value_holds_where_the_sensor_reports_on_change() {
    let kettle = with_values(
        json!({"11-19T00:00": 0, "11-19T08:00": 2_000, "11-19T08:03": 0, "11-19T12:00": 0}),
    )
    .await;
    assert_eq!(figures(&kettle, "integral", "").await, json!([100]));
    let steady =
        with_values(json!({"11-20T10:00": 1_000, "11-20T11:59": 1_000, "11-20T12:00": 1_000}))
            .await;
    let last_two_minutes = figures(&steady, "integral", "from=-2m").await[0]
        .as_f64()
        .unwrap();
    assert!(
        (last_two_minutes - 100.0 / 3.0).abs() < 1e-9,
        "{last_two_minutes}"
    );
}

#[tokio::test]
async fn a_daily_total_gives_each_day_its_own_use() {
    let app = with_values(json!({
        "03-01T00:00": 0, "03-01T08:00": 2, "03-01T16:00": 4,
        "03-02T00:00": 0, "03-02T06:00": 0, "03-02T12:00": 5, "03-02T18:00": 9,
        "03-03T00:00": 0, "03-03T08:00": 8.5, "03-03T16:00": 12,
    }))
    .await;
    assert_eq!(
        figures(&app, "increase", "every=1d").await,
        json!([4, 9, 12])
    );
}

#[tokio::test]
async fn a_reply_names_glitches_and_replacements() {
    let app = with_values(json!({
        "03-01T00:00": 5_390, "03-01T01:00": 5_395, "03-01T02:00": 120, "03-01T03:00": 5_400,
        "03-01T07:00": 1_260, "03-01T08:00": 1_265,
    }))
    .await;
    let reply = app
        .get(&format!("{METRICS}/aggregate?fn=increase"))
        .await
        .has(json!({"items": [{"v.increase": 15}]}));
    reply
        .warns("`t1`, `v`: the value 120 at 2025-03-01T02:00:00Z is skipped as a glitch")
        .warns("`t1`, `v`: the value 1260 at 2025-03-01T07:00:00Z is taken for a replacement");
    app.get(&format!(
        "{METRICS}/aggregate?fn=increase&from=2025-03-01T07:30"
    ))
    .await
    .has(json!({"warnings": null}));
}

#[tokio::test]
async fn a_replaced_meter_counts_on_from_any_page_and_any_from() {
    let app = with_values(json!({"03-01T23:50": 10_000})).await;
    let rising = readings(
        "2025-03-02T00:00:00Z",
        60,
        2 * 1_440 + 1,
        |minute| json!({"v": (950_000 + minute) as f64 / 100.0}),
    );
    app.post(&format!("{METRICS}?mode=replace"), rising)
        .await
        .is(200);
    for query in ["", "&limit=1", "&from=2025-03-03"] {
        let days = figures(&app, "increase", &format!("every=1d&to=2025-03-04{query}")).await;
        let second_day = days.as_array().unwrap().last().unwrap().as_f64().unwrap();
        assert!((second_day - 14.4).abs() < 1e-6, "{query}: {days}");
    }
}

#[tokio::test]
async fn fill_previous_repeats_no_amount_and_starts_last_from_before_the_range() {
    let app =
        with_values(json!({"03-02T00:00": 100, "03-02T12:00": 110, "03-05T00:00": 115})).await;
    let range = "every=1d&fill=previous&from=2025-03-02&to=2025-03-07";
    assert_eq!(
        figures(&app, "increase", range).await,
        json!([11, 2, 2, 0, null])
    );
    assert_eq!(
        figures(&app, "sum", range).await,
        json!([210, null, null, 115, null])
    );
    for limit in [1, 100] {
        let range = format!("every=1d&fill=previous&from=2025-03-03&to=2025-03-07&limit={limit}");
        assert_eq!(
            figures(&app, "last", &range).await,
            json!([110, 110, 115, 115])
        );
        assert_eq!(
            figures(&app, "mean", &range).await,
            json!([null, null, 115, 115])
        );
    }
    let with_increase = app
        .all(&format!("{METRICS}/aggregate?fn=mean,increase&{range}"))
        .await;
    assert_eq!(
        column(&with_increase, "v.mean"),
        json!([105, 105, 105, 115, 115])
    );
}

#[tokio::test]
async fn max_gap_counts_silence_to_the_end_of_the_range_but_not_past_now() {
    let app = with_values(json!({"11-18T07:00": 1, "11-18T08:00": 1})).await;
    assert_eq!(
        figures(&app, "max_gap", "from=2025-11-18&to=2025-11-19").await,
        hours(&[16])
    );
    assert_eq!(
        figures(&app, "max_gap", "every=1d&from=2025-11-18&to=2025-11-25").await,
        hours(&[16, 40, 52])
    );
    assert_eq!(
        figures(&app, "max_gap", "from=2025-11-19&to=2025-11-20").await,
        hours(&[40])
    );
    assert_eq!(figures(&app, "max_gap", "every=1d").await, hours(&[16]));
    assert_eq!(figures(&app, "max_gap", "").await, hours(&[1]));
}

#[tokio::test]
async fn values_far_from_the_range_are_found_or_the_figure_is_null() {
    let app = with_values(json!({"03-01T00:00": 100, "03-11T00:00": 200})).await;
    let others = readings(
        "2025-03-01T00:05:00Z",
        300,
        9 * 288,
        |_| json!({"other": 1}),
    );
    app.post(&format!("{METRICS}?mode=replace"), others)
        .await
        .is(200);
    app.run_worker().await;
    let day = "from=2025-03-05&to=2025-03-06";
    assert_eq!(figures(&app, "increase", day).await, json!([10]));
    assert_eq!(
        figures(&app, "increase", &format!("{day}&fields=v")).await,
        json!([10])
    );

    let advance = app.clock_advancer();
    let has_stalled = AtomicBool::new(false);
    app.proxy.hook(move |call| {
        if call.is("Query", "digests") && !has_stalled.swap(true, Relaxed) {
            advance(10);
        }
        async move { call.forward().await }
    });
    let hurried = app
        .get(&format!(
            "{METRICS}/aggregate?fn=increase&fields=v&from=2025-03-09&to=2025-03-09T00:30"
        ))
        .await;
    let hurried = hurried.is(200).warns("could not be found in time");
    assert_eq!(
        hurried.items(),
        [json!({"timestamp": "2025-03-09T00:00:00Z", "v.increase": null})]
    );
}

/// The rows and the warnings of an InfluxQL statement.
pub(super) async fn influxql(app: &App, statement: &str) -> (Value, String) {
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("q", statement)
        .finish();
    let reply = app.post("/query?db=acme&epoch=s", form).await.is(200);
    let result = &reply["results"][0];
    assert!(result["error"].is_null(), "{result}");
    (
        result["series"][0]["values"].clone(),
        result["messages"].to_string(),
    )
}

/// Changes the thing, and waits until the metrics function's cached copy of it has expired.
pub(super) async fn change_thing(app: &App, patch: Value) {
    app.patch(THING, patch).await.is(200);
    app.advance(5);
}
