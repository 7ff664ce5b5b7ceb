//! Formulas in a bucket in which a constant changes.

use super::*;

/// Four days, with the changes after the first.
const DAYS: &str = "from=2025-11-01&to=2025-11-05";

/// A meter that uses 30 on the first day and 10 in the next three. Its `temp` is 20 and then 8.
async fn meter() -> App {
    let app = app_with(json!([{"thing": "m"}])).await;
    write(
        &app,
        "m",
        "total",
        &[
            ("2025-11-01", 1_000.1),
            ("2025-11-02", 1_030.1),
            ("2025-11-05", 1_040.1),
        ],
    )
    .await;
    write(
        &app,
        "m",
        "temp",
        &[
            ("2025-11-01", 20.0),
            ("2025-11-02", 8.0),
            ("2025-11-05", 8.0),
        ],
    )
    .await;
    app
}

async fn evaluate(app: &App, formula: &str, query: &str) -> Reply {
    let changing = |old: f64, new: f64| json!([{"from": "2025-01-01", "value": old}, {"from": "2025-11-02", "value": new}]);
    let dashboard = json!({"constants": {
        "price": changing(0.1, 0.3), "rent": changing(4.0, 8.0), "vat": changing(1.0, 2.0),
        "fee": [{"from": "2025-01-01", "value": 5}], "late": [{"from": "2025-11-02", "value": 2}],
    }});
    let widget = json!({"kind": "table", "formula": formula, "totals": true, "queries": {
        "kwh": {"fields": ["total"], "fn": "increase"},
        "warmth": {"fields": ["temp"], "fn": "time_mean", "interpolation": "step"},
        "average": {"fields": ["temp"], "fn": "mean"},
        "peak": {"fields": ["temp"], "fn": "max"},
    }});
    preview(app, dashboard, widget, query).await.is(200)
}

#[tokio::test]
async fn each_part_of_a_bucket_has_its_own_constants() {
    let app = meter().await;
    for (formula, value, has_total) in [
        ("kwh * price", json!(6), true),
        ("price * kwh / 10", json!(0.6), true),
        ("kwh * price + fee", json!(11), true),
        ("fee - kwh * price", json!(-1), true),
        // A quarter of the time at 4, and the rest at 8.
        ("kwh * price + rent", json!(13), true),
        ("(kwh * price + fee) * vat", json!(17.75), true),
        ("kwh * (price * vat)", json!(9), true),
        ("round(kwh * price / 7, 2)", json!(0.86), true),
        ("max(kwh * price, fee * 2)", json!(10), true),
        ("kwh * price / kwh", json!(0.15), false),
        ("kwh * warmth * price", json!(66), true),
        ("warmth * vat", json!(17), false),
        ("warmth - rent", json!(4), false),
        ("average * vat", json!(18), false),
        ("peak * fee", json!(100), false),
    ] {
        let reply = evaluate(&app, formula, DAYS).await;
        assert_eq!(column(reply.items(), "value"), json!([value]), "{formula}");
        let total = if has_total { value } else { Value::Null };
        assert_eq!(reply["totals"]["value"], total, "{formula}");
        assert_eq!(reply["warnings"], Value::Null, "{formula}");
    }
}

#[tokio::test]
async fn a_formula_without_a_right_answer_has_no_value_and_says_why() {
    let app = meter().await;
    for (formula, cause) in [
        ("peak * price", "cannot be divided"),
        ("max(kwh - 20, 0) * price", "cannot be divided"),
        ("kwh * late", "before the first entry"),
        ("kwh / (fee - 5)", "division by zero"),
    ] {
        let reply = evaluate(&app, formula, DAYS).await.warns(cause);
        assert_eq!(
            reply.items()[0].get("value"),
            Some(&Value::Null),
            "{formula}"
        );
    }
    let after_the_change = "from=2025-11-02&to=2025-11-05";
    evaluate(&app, "peak * price", after_the_change)
        .await
        .has(json!({"items": [{"value": 2.4}]}));
    evaluate(&app, "kwh * late", after_the_change)
        .await
        .has(json!({"items": [{"value": 20}]}));
    let before_the_readings = "from=2025-10-01&to=2025-10-02";
    evaluate(&app, "kwh + fee", before_the_readings)
        .await
        .warns("has none")
        .has(json!({"items": [{"value": null}]}));
}

#[tokio::test]
async fn a_price_changes_at_local_time_on_the_day_of_a_clock_change() {
    let app = app_with(json!([{"thing": "m"}])).await;
    let hours = readings(
        "2025-10-24T22:00:00Z",
        3_600,
        74,
        |hour| json!({"total": hour}),
    );
    app.post(&format!("{DOMAIN}/things/m/metrics"), hours)
        .await
        .is(200);
    let dashboard = json!({"constants": {"price": [{"from": "2025-01-01", "value": 1}, {"from": "2025-10-26T12:00", "value": 2}]}});
    let mut widget = json!({"kind": "bar", "every": "1d", "formula": "kwh * price", "queries": {"kwh": {"fields": ["total"], "fn": "increase"}}});
    let days = "from=2025-10-25&to=2025-10-28";
    let reply = preview(&app, dashboard.clone(), widget.clone(), days)
        .await
        .is(200);
    // The morning of that Sunday has 13 hours.
    assert_eq!(column(reply.items(), "value"), json!([24, 13 + 24, 48]));

    widget["kind"] = json!("value");
    let reply = preview(&app, dashboard, widget, days).await;
    reply.has(json!({"items": [{"value": 109}], "every": null, "trend": [{"value": 24}, {"value": 37}, {"value": 48}]}));
}
