//! `time_mean`, `coverage` and `circular_mean`, and the settings `interpolation`, `hold`, `counter`
//! and `max_rate`.

use super::intervals::{change_thing, figures, hours, influxql, with_values};
use crate::support::*;

const POOLED: &str = "/v1/domains/acme/metrics/aggregate";

async fn hourly(values: &[f64]) -> App {
    let app = App::with_domain().await;
    let value = |hour| json!({"v": values[hour as usize]});
    let rows = readings("2025-03-01T00:00:00Z", 3_600, values.len() as i64, value);
    app.post(METRICS, rows).await.is(200);
    app
}

async fn set(app: &App, settings: Value) {
    change_thing(app, json!({"fields": {"v": settings}})).await;
}

#[tokio::test]
async fn a_burst_of_readings_does_not_pull_the_time_mean() {
    let app = with_values(json!({
        "03-01T00:00": -20, "03-01T11:00": -5, "03-01T11:01": -4, "03-01T11:02": -5,
        "03-01T11:03": -20, "03-01T23:59": -20,
    }))
    .await;
    let mean = figures(&app, "time_mean", "").await[0].as_f64().unwrap();
    assert_eq!(format!("{mean:.2}"), "-19.97");
    assert_eq!(figures(&app, "coverage", "").await, json!([86_340]));
    let constant = hourly(&[0.7; 8]).await;
    assert_eq!(
        figures(&constant, "time_mean", "every=173m").await,
        json!([0.7, 0.7, 0.7, 0.7])
    );
}

#[tokio::test]
async fn the_mean_of_angles_goes_round_the_circle() {
    for (angles, mean) in [
        (&[350.0, 10.0][..], json!(0)),
        (&[340.0, 350.0, 360.0], json!(350)),
        (&[-90.0, 630.0], json!(270)),
        (&[12.3], json!(12.3)),
        (&[90.0, 270.0], json!(null)),
    ] {
        let app = hourly(angles).await;
        assert_eq!(figures(&app, "circular_mean", "").await, json!([mean]));
    }
}

#[tokio::test]
async fn a_parameter_wins_over_the_setting_of_the_field() {
    let app = hourly(&[0.0, 10.0, 20.0]).await;
    assert_eq!(figures(&app, "integral", "").await, json!([20]));
    assert_eq!(
        figures(&app, "integral", "interpolation=step").await,
        json!([10])
    );
    set(&app, json!({"interpolation": "step", "hold": "1h"})).await;
    assert_eq!(figures(&app, "integral", "").await, json!([30]));
    assert_eq!(figures(&app, "integral", "raw=true").await, json!([30]));
    assert_eq!(
        figures(&app, "integral", "interpolation=linear").await,
        json!([40])
    );
    assert_eq!(figures(&app, "integral", "hold=30m").await, json!([15]));
}

#[tokio::test]
async fn a_value_stands_only_for_its_hold_and_not_past_now() {
    let app = with_values(json!({"11-17T23:00": 10, "11-20T11:00": 20})).await;
    let days = "every=1d&hold=2h";
    assert_eq!(figures(&app, "coverage", days).await, hours(&[1, 1, 0, 1]));
    assert_eq!(
        figures(&app, "integral", days).await,
        json!([10, 10, 0, 20])
    );
    assert_eq!(
        figures(&app, "time_above", &format!("{days}&threshold=15")).await,
        hours(&[0, 0, 0, 1])
    );
    assert_eq!(
        figures(&app, "time_mean", &format!("{days}&fill=null")).await,
        json!([10, 10, null, 20])
    );
    assert_eq!(
        figures(&app, "max_gap", days).await,
        hours(&[1, 25, 49, 60])
    );
    assert_eq!(figures(&app, "increase", "hold=2h").await, json!([10]));
}

#[tokio::test]
async fn the_newest_value_is_held_into_a_range_far_behind_other_fields() {
    let app = with_values(json!({"03-01T00:00": 5})).await;
    let others = readings("2025-03-01T00:01:00Z", 60, 200, |_| json!({"other": 1}));
    app.post(METRICS, others).await.is(200);
    set(&app, json!({"hold": "4h"})).await;
    let query = format!("{METRICS}/aggregate?fn=coverage,increase&from=2025-03-01T03:00");
    app.get(&query)
        .await
        .has(json!({"items": [{"v.coverage": 3_600, "v.increase": null}]}));
}

#[tokio::test]
async fn fill_previous_repeats_the_last_time_mean_on_any_page_and_no_coverage() {
    let app = with_values(json!({"03-01T00:00": 10, "03-01T18:00": 30})).await;
    for limit in [1, 2, 100] {
        let days = format!("every=1d&fill=previous&from=2025-03-01&to=2025-03-05&limit={limit}");
        let held = format!("{days}&hold=18h");
        assert_eq!(
            figures(&app, "time_mean", &days).await,
            json!([20, 20, 20, 20])
        );
        assert_eq!(
            figures(&app, "time_mean", &format!("{held}&interpolation=step")).await,
            json!([15, 30, 30, 30])
        );
        assert_eq!(
            figures(&app, "coverage", &held).await,
            json!([86_400, 43_200, null, null])
        );
    }
}

#[tokio::test]
async fn pooled_things_weigh_by_the_time_that_each_covers() {
    let app = with_values(json!({"03-01T00:00": 10})).await;
    set(&app, json!({"hold": "3h"})).await;
    let other = readings("2025-03-01T00:00:00Z", 60, 61, |_| json!({"v": 50}));
    app.post(&METRICS.replace("t1", "t2"), other).await.is(200);
    app.get(&format!("{POOLED}?fn=time_mean,coverage"))
        .await
        .has(json!({"items": [{"v.time_mean": 20, "v.coverage": 4 * 3_600}]}));
}

#[tokio::test]
async fn the_kind_of_counter_decides_what_a_fall_means() {
    for (values, query, increase) in [
        (&[900.0, 901.0, 300.0, 301.0][..], "", 2),
        (&[900.0, 901.0, 300.0, 301.0], "counter=resets", 302),
        (&[900.0, 910.0, 3.0, 8.0], "counter=meter", 15),
        (&[900.0, 910.0, 3.0, 8.0], "counter=net", -892),
        (&[700.0, 0.0, 702.0], "counter=resets", 2),
        (&[700.0, 0.0, 702.0], "counter=meter", 2),
        (&[1.0, 2.0, 3.0, 99_999.0], "counter=net", 99_998),
        (&[1.0, 2.0, 500.0, 501.0], "counter=meter", 500),
        (&[1.0, 2.0, 500.0, 501.0], "counter=meter&max_rate=30", 2),
        (&[1.0, 2.0, 65_535.0, 4.0], "counter=meter&max_rate=30", 3),
    ] {
        let app = hourly(values).await;
        assert_eq!(
            figures(&app, "increase", query).await,
            json!([increase]),
            "{values:?} {query}"
        );
    }
}

#[tokio::test]
async fn a_stuck_meter_may_catch_up_in_any_range() {
    let app = App::with_domain().await;
    let value = |minute| json!({"v": if minute < 1_500 { 100 } else { 800 }});
    let rows = readings("2025-03-01T00:00:00Z", 60, 1_505, value);
    app.post(&format!("{METRICS}?mode=replace"), rows)
        .await
        .is(200);
    set(&app, json!({"counter": "meter", "max_rate": 30})).await;
    for range in ["", "from=2025-03-02T00:58"] {
        assert_eq!(figures(&app, "increase", range).await, json!([700]));
    }
    app.get(&format!("{METRICS}/aggregate?fn=increase&max_rate=27"))
        .await
        .has(json!({"items": [{"v.increase": 0}]}))
        .warns("the value 800 at 2025-03-02T01:00:00Z is taken for a replacement");
}

#[tokio::test]
async fn a_wrong_setting_is_refused_by_name() {
    let app = hourly(&[1.0]).await;
    for (query, status, cause) in [
        ("interpolation=cubic", 400, "linear"),
        ("counter=daily", 400, "resets"),
        ("hold=90", 400, "not a duration"),
        ("hold=0s", 422, "longer than zero"),
        ("max_rate=NaN", 400, "not a number"),
        ("max_rate=0", 422, "above 0"),
        ("max_rate=5&counter=net", 422, "only for `counter=meter`"),
    ] {
        app.get(&format!("{METRICS}/aggregate?fn=increase&{query}"))
            .await
            .refuses(status, cause);
    }
}

#[tokio::test]
async fn influxql_follows_the_settings_or_says_that_it_does_not() {
    let app = hourly(&[0.0, 10.0, 20.0]).await;
    let integral = "SELECT integral(v, 1h) FROM metrics";
    assert_eq!(
        influxql(&app, integral).await,
        (json!([[0, 20]]), "null".into())
    );
    set(&app, json!({"interpolation": "step"})).await;
    let (rows, warnings) = influxql(&app, integral).await;
    assert_eq!(rows, json!([[0, 20]]));
    assert!(
        warnings.contains("ignores the `interpolation`"),
        "{warnings}"
    );
    let product = "SELECT time_mean(v) * coverage(v) / 3600 FROM metrics";
    assert_eq!(influxql(&app, product).await.0, json!([[0, 10]]));
}
