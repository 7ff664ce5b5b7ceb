//! Field settings, calibrations and computed fields. `commands::corrected_values` compares all the
//! ways to read them with a model.

use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";

async fn thing_with(mut settings: Value) -> App {
    let app = App::with_domain().await;
    settings["thing"] = json!("t1");
    app.post(THINGS, settings).await.is(201);
    app
}

fn computed(expression: &str) -> Value {
    json!({"expression": expression})
}

#[tokio::test]
async fn a_calibration_applies_to_history_until_the_next_one_and_changes_no_row() {
    let app = App::with_domain().await;
    let values = [
        json!(20.1),
        json!(20.1),
        json!("20.1"),
        json!("off"),
        json!(20.1),
        json!(20.1),
    ];
    let hourly = readings(
        "2025-11-20T00:00:00Z",
        3_600,
        6,
        |index| json!({"temp": values[index as usize], "other": 1}),
    );
    app.post(METRICS, hourly).await.is(200);
    let rows = app.items("metrics").await;
    let corrections = json!([
        {"field": "temp", "from": "2025-11-20T05:00:00Z", "scale": 1},
        {"field": "temp", "from": "2025-11-20T01:00:00Z", "offset": -0.4, "note": "ice bath"},
        {"field": "temp", "from": "2025-11-20T04:00:00Z", "scale": 1.8, "offset": 32},
    ]);
    let patch = json!({"corrections": corrections});
    app.patch(THING, &patch).await.is(200).has(patch);

    let corrected = app.all(METRICS).await;
    assert_eq!(
        column(&corrected, "temp"),
        json!([20.1, 19.7, 19.7, "off", 68.18, 20.1])
    );
    assert_eq!(column(&corrected, "other"), json!([1, 1, 1, 1, 1, 1]));
    let stored = app.all(&format!("{METRICS}?raw=true")).await;
    assert_eq!(column(&stored, "temp"), json!(values));
    assert_eq!(app.items("metrics").await, rows);
}

#[tokio::test]
async fn a_computed_field_uses_corrected_inputs_and_attributes_and_yields_to_a_stored_value() {
    let app = thing_with(json!({
        "attributes": {"rating": "4"},
        "fields": {"power": computed("volts * amps / 1000"), "load": computed("100 * power / attributes.rating")},
        "corrections": [{"field": "amps", "from": "2025-01-01T00:00:00Z", "scale": 10}],
    }))
    .await;
    let values = [
        json!({"volts": 230, "amps": 1}),
        json!({"volts": 230}),
        json!({"volts": 230, "amps": 1, "power": 1}),
        json!({"volts": "fault", "amps": 1}),
    ];
    let body = readings("2025-11-20T00:00:00Z", 60, 4, |index| {
        values[index as usize].clone()
    });
    app.post(METRICS, body).await.is(200);

    let all = app.all(METRICS).await;
    assert_eq!(column(&all, "power"), json!([2.3, null, 1, null]));
    assert_eq!(
        app.all(&format!("{METRICS}?fields=load")).await,
        [
            json!({"timestamp": "2025-11-20T00:00:00Z", "load": 57.5}),
            json!({"timestamp": "2025-11-20T00:02:00Z", "load": 25}),
        ]
    );
    let stored = app
        .all(&format!("{METRICS}?fields=power,load&raw=true"))
        .await;
    assert_eq!(
        stored,
        [json!({"timestamp": "2025-11-20T00:02:00Z", "power": 1})]
    );

    app.patch(THING, json!({"attributes": {"rating": null}}))
        .await
        .is(200);
    app.advance(5);
    assert!(app.all(&format!("{METRICS}?fields=load")).await.is_empty());
}

#[tokio::test]
async fn wrong_settings_are_refused_with_their_place() {
    let app = thing_with(json!({})).await;
    let from = "2025-01-01T00:00:00Z";
    let calibration = json!({"field": "t", "from": from, "offset": 1});
    let many_fields: Value = (0..33)
        .map(|index| (format!("f{index}"), computed("x")))
        .collect();
    let costly = computed(&vec!["x"; 90].join("*"));
    for (patch, cause) in [
        (
            json!({"fields": {"p": computed("volts * * amps")}}),
            "fields.p.expression`: position 9",
        ),
        (
            json!({"fields": {"t": computed("t + 1")}}),
            "computed from itself",
        ),
        (
            json!({"fields": {"a": computed("b"), "b": computed("c"), "c": computed("a + x")}}),
            "cycle",
        ),
        (json!({"fields": many_fields}), "at most 32 computed fields"),
        (
            json!({"fields": {"a": costly, "b": costly, "c": costly}}),
            "at most 500",
        ),
        (
            json!({"fields": {"timestamp": {}}}),
            "cannot be the name of a field",
        ),
        (json!({"fields": {"t": {"decimals": 16}}}), "from 0 to 15"),
        (json!({"fields": {"t": {"hold": "0s"}}}), "longer than zero"),
        (json!({"fields": {"t": {"max_rate": 0}}}), "above 0"),
        (json!({"fields": {"t": {"counter": "daily"}}}), "`resets`"),
        (json!({"fields": {"t": {"unit": "K"}}}), "unit"),
        (
            json!({"corrections": [{"field": "t", "from": from}]}),
            "a calibration has",
        ),
        (
            json!({"corrections": [{"field": "t", "at": from, "old": 5}]}),
            "`old` and `new`",
        ),
        (
            json!({"corrections": [{"field": "t", "from": from, "scale": 0}]}),
            "all values equal",
        ),
        (
            json!({"corrections": [{"field": "t", "from": from, "scale": 1e30}]}),
            "1e18",
        ),
        (
            json!({"corrections": [calibration, calibration]}),
            "already has a correction",
        ),
    ] {
        app.patch(THING, patch).await.refuses(422, cause);
    }
    app.get(THING)
        .await
        .has(json!({"fields": null, "corrections": null}));
}

#[tokio::test]
async fn settings_add_no_units_to_a_write_and_none_to_the_latest_values() {
    let app = thing_with(json!({
        "fields": {"power": computed("volts * amps")},
        "corrections": [{"field": "amps", "from": "2025-01-01T00:00:00Z", "scale": 2}],
    }))
    .await;
    app.post(THINGS, json!({"thing": "plain"})).await.is(201);
    let paths = [METRICS.to_owned(), format!("{THINGS}/plain/metrics")];
    let history = readings(
        "2025-11-20T08:00:00Z",
        30,
        300,
        |_| json!({"volts": 230, "amps": 2}),
    );
    let mut write_costs = Vec::new();
    for path in &paths {
        app.advance(60);
        write_costs.push(app.post(path, &history).await.is(200).cost());
    }
    assert_eq!(write_costs[0], write_costs[1]);

    app.run_worker().await;
    app.run_worker().await;
    let mut replies = Vec::new();
    for path in &paths {
        app.advance(60);
        replies.push(app.get(&format!("{path}/latest")).await.is(200));
    }
    assert_eq!(replies[0]["fields"]["power"]["value"], 920);
    assert_eq!(replies[0].cost(), replies[1].cost());
}
