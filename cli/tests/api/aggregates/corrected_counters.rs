//! `increase` across calibrations and recorded replacements.

use super::intervals::{change_thing, figures, influxql, with_values};
use crate::support::*;

async fn correct(app: &App, corrections: Value) {
    change_thing(app, json!({"corrections": corrections})).await;
}

fn replacement(at: &str, old: i64, new: i64) -> Value {
    json!({"field": "v", "at": format!("2025-{at}:00Z"), "old": old, "new": new})
}

async fn increase(app: &App, query: &str) -> Reply {
    app.get(&format!("{METRICS}/aggregate?fn=increase&{query}"))
        .await
        .is(200)
}

fn without_warnings(total: impl Into<Value>) -> Value {
    json!({"items": [{"v.increase": total.into()}], "warnings": null})
}

#[tokio::test]
async fn a_recorded_replacement_counts_up_to_old_and_on_from_new() {
    let app = with_values(json!({"03-01T20:00": 5_400, "03-02T04:00": 1_260})).await;
    correct(&app, json!([replacement("03-02T00:00", 5_405, 1_250)])).await;
    for query in [
        "",
        "counter=meter&max_rate=30",
        "counter=resets",
        "counter=net",
    ] {
        increase(&app, query).await.has(without_warnings(15));
    }
    assert_eq!(
        figures(&app, "increase", "every=1d&limit=1").await,
        json!([5, 10])
    );
    increase(&app, "to=2025-03-02")
        .await
        .has(without_warnings(5));
    increase(&app, "from=2025-03-02")
        .await
        .has(without_warnings(10));
    increase(&app, "from=2025-03-02T01:00&to=2025-03-02T02:00")
        .await
        .has(without_warnings(2.5));
    increase(&app, "raw=true")
        .await
        .has(json!({"items": [{"v.increase": 0}]}))
        .warns("is taken for a replacement");
}

#[tokio::test]
async fn a_replacement_counts_without_a_reading_on_its_other_side() {
    let app = with_values(json!({"03-02T12:00": 110})).await;
    let corrections = [
        replacement("03-01T12:00", 9_000, 100),
        replacement("03-03T12:00", 130, 0),
    ];
    correct(&app, json!(corrections)).await;
    assert_eq!(
        figures(&app, "increase", "every=1d&limit=1").await,
        json!([5, 15, 10])
    );
    increase(&app, "to=2025-03-02&from=2025-03-01")
        .await
        .has(without_warnings(5));
    increase(&app, "from=2025-03-03")
        .await
        .has(without_warnings(10));
}

#[tokio::test]
async fn a_replacement_recorded_for_the_wrong_time_adds_no_whole_meter() {
    let app = App::with_domain().await;
    let value = |hour| json!({"v": if hour < 24 { 5_400 + hour } else { 1_226 + hour }});
    app.post(METRICS, readings("2025-03-01T00:00:00Z", 3_600, 48, value))
        .await
        .is(200);
    // The true total is 46. The time by which the record is wrong counts twice.
    for (at, total) in [("03-01T10:30", 58), ("03-02T10:30", 56)] {
        correct(&app, json!([replacement(at, 5_423, 1_250)])).await;
        increase(&app, "")
            .await
            .has(json!({"items": [{"v.increase": total}]}))
            .warns(&format!(
                "the replacement recorded at 2025-{at}:00Z does not fit"
            ));
    }
}

#[tokio::test]
async fn a_wrong_time_is_noticed_even_if_the_meter_is_young() {
    let app = App::with_domain().await;
    let values = [100, 110, 120, 5, 15, 25];
    let value = |day| json!({"v": values[day as usize]});
    app.post(METRICS, readings("2025-03-01T00:00:00Z", 86_400, 6, value))
        .await
        .is(200);
    correct(&app, json!([replacement("03-03T12:00", 125, 0)])).await;
    increase(&app, "").await.has(without_warnings(50));
    for at in ["03-02T12:00", "03-04T12:00"] {
        correct(&app, json!([replacement(at, 125, 0)])).await;
        increase(&app, "")
            .await
            .has(json!({"items": [{"v.increase": 50}]}))
            .warns("does not fit");
    }
}

#[tokio::test]
async fn a_typing_error_in_a_replacement_adds_no_huge_step() {
    let app = App::with_domain().await;
    let value = |hour| json!({"v": if hour < 24 { 5_400 + hour } else { 9_226 + hour }});
    app.post(METRICS, readings("2025-03-01T00:00:00Z", 3_600, 48, value))
        .await
        .is(200);
    for (old, new) in [(54_230, 9_250), (5_423, 925)] {
        correct(&app, json!([replacement("03-01T23:30", old, new)])).await;
        increase(&app, "counter=meter")
            .await
            .has(json!({"items": [{"v.increase": 46}]}))
            .warns("does not fit");
    }
}

#[tokio::test]
async fn a_rounded_reading_of_the_old_meter_raises_no_warning() {
    let app = App::with_domain().await;
    let value = |hour| json!({"v": if hour < 8 { 5_405.25 } else { 1_260.0 }});
    app.post(METRICS, readings("2025-03-01T00:00:00Z", 3_600, 9, value))
        .await
        .is(200);
    correct(&app, json!([replacement("03-01T07:30", 5_405, 1_250)])).await;
    increase(&app, "").await.has(without_warnings(10));
}

#[tokio::test]
async fn a_calibration_scales_the_differences_and_its_start_adds_nothing() {
    let app = with_values(json!({
        "03-01T00:00": 1_000, "03-01T01:00": 1_010, "03-01T02:00": 1_020, "03-01T03:00": 1_030,
    }))
    .await;
    let calibration =
        json!({"field": "v", "from": "2025-03-01T01:30:00Z", "scale": 2, "offset": 500});
    correct(&app, json!([calibration])).await;
    increase(&app, "").await.has(without_warnings(45));
    increase(&app, "raw=true").await.has(without_warnings(30));
    assert_eq!(
        figures(&app, "increase", "every=1h&limit=1").await,
        json!([10, 15, 20, 0])
    );
    for condition in ["", "WHERE v > 0"] {
        let statement = format!("SELECT increase(v) FROM metrics {condition}");
        assert_eq!(influxql(&app, &statement).await.0, json!([[0, 45]]));
    }
}

#[tokio::test]
async fn a_computed_counter_counts_nothing_across_a_correction_of_its_input() {
    let app = with_values(json!({
        "03-01T00:00": 100, "03-01T01:00": 110, "03-01T05:00": 900, "03-01T06:00": 905,
    }))
    .await;
    let settings = json!({
        "fields": {"cost": {"expression": "v * 2"}},
        "corrections": [replacement("03-01T03:00", 115, 890)],
    });
    change_thing(&app, settings).await;
    let warning =
        "`cost`: an input of this computed field has a correction at 2025-03-01T03:00:00Z";
    for (range, cost) in [
        ("", 30),
        ("to=2025-03-01T02:00", 20),
        ("from=2025-03-01T04:00", 10),
    ] {
        increase(&app, &format!("fields=cost&{range}"))
            .await
            .has(json!({"items": [{"cost.increase": cost}]}))
            .warns(warning);
    }
    increase(&app, "from=2025-03-01T05:00")
        .await
        .has(json!({"warnings": null}));
}
