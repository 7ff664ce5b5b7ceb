//! Widgets of one aggregate, and the parameters of the route.

use super::*;

/// Two fridges that report each hour for three days, across the end of summer time.
async fn fridges() -> App {
    let settings =
        json!({"temp": {"name": "Temperature", "decimals": 1}, "rssi": {"hidden": true}});
    let fridge = |thing: &str, shop: &str| {
        json!({"thing": thing, "name": thing.to_uppercase(), "labels": {"shop": shop},
            "units": {"temp": "°C", "power": "W"}, "fields": settings})
    };
    let app = app_with(json!([fridge("a", "s1"), fridge("b", "s2")])).await;
    for (thing, base) in [("a", 2), ("b", 10)] {
        let fields = |hour| json!({"temp": base + hour % 5, "power": 100, "rssi": -80});
        let all = readings("2025-10-24T22:00:00Z", 3_600, 74, fields);
        app.post(&format!("{DOMAIN}/things/{thing}/metrics"), all)
            .await
            .is(200);
    }
    app
}

const DAYS: &str = "from=2025-10-25&to=2025-10-28";

#[tokio::test]
async fn a_bar_that_names_a_grouping_and_no_period_has_one_item_for_each_group() {
    let app = fridges().await;
    let mut widget = json!({"kind": "bar", "fields": ["temp"], "fn": "max"});
    assert!(show(&app, widget.clone(), DAYS).await["every"].is_string());
    widget["by"] = json!("label:shop");
    let items = json!([{"label": "s1", "temp.max": 6}, {"label": "s2", "temp.max": 14}]);
    let reply = show(&app, widget, DAYS).await;
    reply.has(json!({"every": null, "items": items}));
}

#[tokio::test]
async fn bars_without_a_period_are_whole_hours_days_weeks_or_months() {
    let app = fridges().await;
    let widget = json!({"kind": "bar", "fields": ["temp"], "fn": "max"});
    for (query, every) in [
        ("range=-2d", "1h"),
        ("range=-7d", "1d"),
        ("range=last_month", "1d"),
        ("range=-90d", "1w"),
        ("range=-1y", "1mo"),
        ("range=-1y&points=200", "2d"),
    ] {
        let reply = show(&app, widget.clone(), query).await;
        assert_eq!(reply["every"], every, "{query}");
    }
}

#[tokio::test]
async fn a_widget_has_the_items_of_the_aggregate_route() {
    let app = fridges().await;
    for (widget, parameters) in [
        (
            json!({"kind": "line", "fn": "min,max", "every": "1d"}),
            "fn=min,max&every=1d&by=thing",
        ),
        (
            json!({"kind": "bar", "fn": "mean", "every": "1d", "by": "none", "offset": "9h"}),
            "fn=mean&every=1d&offset=9h",
        ),
        (
            json!({"kind": "bar", "fn": "max", "every": "6h", "by": "thing", "top": 1}),
            "fn=max&every=6h&by=thing&top=1",
        ),
        (
            json!({"kind": "table", "fn": "time_above", "threshold": 4, "by": "label:shop,label:x", "during": ["sun"]}),
            "fn=time_above&threshold=4&by=label:shop,label:x&during=sun",
        ),
        (
            json!({"kind": "value", "fn": "median", "labels": {"shop": "s1"}}),
            "fn=median&label=shop:s1",
        ),
        (json!({"kind": "value", "fn": "sum"}), "fn=sum"),
        (json!({"kind": "value", "fn": "min"}), "fn=min"),
    ] {
        let mut widget = widget;
        widget["fields"] = json!(["temp"]);
        let path = format!("{DOMAIN}/metrics/aggregate?fields=temp&{parameters}&{DAYS}");
        let expected = app.get(&path).await.is(200);
        assert!(!expected.items().is_empty());
        assert_eq!(
            show(&app, widget, DAYS).await.items(),
            expected.items(),
            "{parameters}"
        );
    }
}

#[tokio::test]
async fn a_table_has_columns_from_the_settings_and_totals_only_of_amounts() {
    let app = fridges().await;
    let widget = json!({"kind": "table", "things": ["a"], "fields": ["power"], "fn": "integral,max", "every": "1d", "totals": true});
    let reply = show(&app, widget, DAYS).await.has(json!({
        "from": "2025-10-25T00:00:00+02:00", "to": "2025-10-28T00:00:00+01:00", "timezone": "Europe/Berlin", "every": "1d",
        "columns": [{"key": "power.integral", "fn": "integral", "unit": "Wh"}, {"key": "power.max", "unit": "W"}],
    }));
    assert_eq!(
        column(reply.items(), "power.integral"),
        json!([2_400, 2_500, 2_400])
    );
    assert_eq!(reply["totals"], json!({"power.integral": 7_300}));

    let reply = show(&app, json!({"kind": "line"}), DAYS).await.has(json!({
        "by": "thing", "every": "30m", "things": {"a": {"name": "A"}, "b": {"name": "B"}},
        "columns": [{"key": "power.time_mean"}, {"key": "temp.time_mean", "name": "Temperature", "unit": "°C", "decimals": 1}],
    }));
    assert!(!reply.text().contains("rssi") && !reply.text().contains("shop"));
}

#[tokio::test]
async fn a_value_has_a_trend_and_the_time_of_its_newest_reading() {
    let app = fridges().await;
    for function in ["mean", "time_mean", "integral", "p90"] {
        let widget = json!({"kind": "value", "fields": ["temp"], "fn": function});
        let reply = show(&app, widget, DAYS)
            .await
            .has(json!({"latest_at": "2025-10-27T22:00:00Z"}));
        let path = format!("{DOMAIN}/metrics/aggregate?fields=temp&fn={function}&{DAYS}");
        let figure = |reply: &Reply| {
            reply.items()[0][format!("temp.{function}")]
                .as_f64()
                .unwrap()
        };
        let expected = figure(&app.get(&path).await);
        assert!(
            (figure(&reply) - expected).abs() < expected * 1e-11,
            "{function}"
        );
        assert_eq!(reply["trend"].as_array().unwrap().len(), 24, "{function}");
    }

    let latest = app
        .get(&format!("{DOMAIN}/metrics/latest?fields=temp"))
        .await;
    let both = show(&app, json!({"kind": "value", "fields": ["temp"]}), DAYS).await;
    assert_eq!(both.items(), latest.items());
    assert_eq!(both["trend"], Value::Null);
    let one = show(
        &app,
        json!({"kind": "value", "things": ["a"], "fields": ["temp"]}),
        DAYS,
    )
    .await;
    assert_eq!(one["trend"].as_array().unwrap().len(), 24);
    let table = show(&app, json!({"kind": "table"}), "").await;
    assert_eq!(
        column(table["columns"].as_array().unwrap(), "key"),
        json!(["power", "temp"])
    );
    assert!(!table.text().contains("rssi"));
}

#[tokio::test]
async fn a_default_line_shows_an_outage_as_a_gap_and_has_the_periods_of_alerts() {
    let app = app_with(json!([{"thing": "a"}, {"thing": "b"}])).await;
    let values = [
        ("2025-11-20T01:00:00Z", 4.0),
        ("2025-11-20T02:00:00Z", 5.0),
        ("2025-11-20T09:00:00Z", 9.0),
    ];
    write(&app, "a", "temp", &values).await;
    add_alert(
        &app,
        "a",
        "2025-11-10T00:00:00Z",
        Some("2025-11-11T00:00:00Z"),
    )
    .await;
    add_alert(
        &app,
        "a",
        "2025-11-18T00:00:00Z",
        Some("2025-11-20T00:30:00Z"),
    )
    .await;
    add_alert(&app, "a", "2025-11-20T09:00:00Z", None).await;
    add_alert(&app, "b", "2025-11-20T09:00:00Z", None).await;
    let reply = show(
        &app,
        json!({"kind": "line", "things": ["a"], "every": "1h"}),
        "",
    )
    .await;
    assert_eq!(column(reply.items(), "temp.time_mean"), json!([4, 5, 9]));
    reply.has(json!({"alerts": [
        {"thing": "a", "rule": "warm", "field": "temp", "from": "2025-11-18T00:00:00Z", "to": "2025-11-20T00:30:00Z"},
        {"thing": "a", "from": "2025-11-20T09:00:00Z", "to": null},
    ]}));
}

#[tokio::test]
async fn different_units_are_never_pooled_or_totalled() {
    let meter = |thing: &str, unit: &str| json!({"thing": thing, "labels": {"medium": thing}, "units": {"total": unit}});
    let app = app_with(json!([meter("power", "kWh"), meter("water", "m³")])).await;
    for thing in ["power", "water"] {
        write(
            &app,
            thing,
            "total",
            &[("2025-11-20T01:00:00Z", 1.0), ("2025-11-20T02:00:00Z", 3.0)],
        )
        .await;
    }
    let mut widget =
        json!({"kind": "table", "fields": ["total"], "fn": "increase", "totals": true});
    preview(&app, json!({}), widget.clone(), "")
        .await
        .refuses(422, "one figure cannot cover both");
    widget["by"] = json!("label:medium");
    show(&app, widget.clone(), "")
        .await
        .warns("different units")
        .has(json!({
            "totals": null, "columns": [{"unit": null, "units": {"power": "kWh", "water": "m³"}}],
        }));
    widget["queries"] = json!({"use": {}});
    widget["formula"] = json!("use * 2");
    preview(&app, json!({}), widget.clone(), "")
        .await
        .refuses(422, "different units");

    widget["queries"] =
        json!({"a": {"things": ["power"], "by": "none"}, "b": {"things": ["water"], "by": "none"}});
    widget["formula"] = json!("a + b");
    show(&app, widget, "")
        .await
        .warns("multiply one of them")
        .has(json!({"items": [{"value": null}]}));
}

#[tokio::test]
async fn ranges_follow_the_domains_calendar() {
    let app = app_with(json!([{"thing": "a"}])).await;
    let now = "2025-11-20T13:00:00+01:00";
    for (query, from, to) in [
        ("", "2025-11-19T13:00:00+01:00", now),
        ("range=today", "2025-11-20T00:00:00+01:00", now),
        (
            "range=last_week",
            "2025-11-10T00:00:00+01:00",
            "2025-11-17T00:00:00+01:00",
        ),
        (
            "range=last_month",
            "2025-10-01T00:00:00+02:00",
            "2025-11-01T00:00:00+01:00",
        ),
        ("range=-1mo", "2025-10-20T13:00:00+02:00", now),
        ("from=2025-11-01", "2025-11-01T00:00:00+01:00", now),
        (
            "to=2025-11-02",
            "2025-11-01T00:00:00+01:00",
            "2025-11-02T00:00:00+01:00",
        ),
    ] {
        show(&app, json!({"kind": "line"}), query)
            .await
            .has(json!({"from": from, "to": to}));
    }
    let months = json!({"kind": "bar", "range": "-1y", "every": "1mo"});
    let reply = preview(&app, json!({"range": "today"}), months, "").await;
    reply.has(json!({"from": "2024-11-01T00:00:00+01:00"}));
}

#[tokio::test]
async fn variables_only_narrow_and_bad_parameters_are_refused_with_the_cause() {
    let app = fridges().await;
    let widget =
        json!({"kind": "bar", "things": ["a"], "fields": ["temp"], "fn": "max", "every": "1m"});
    save(&app, json!({"variables": ["shop"]}), widget).await;
    let own = app
        .get(&format!("{WIDGET}?{DAYS}&label=shop:s1"))
        .await
        .is(200);
    assert_eq!(own.items().len(), 73);
    let other = app.get(&format!("{WIDGET}?{DAYS}&label=shop:s2")).await;
    other.has(json!({"items": [], "columns": null}));
    for (query, status, cause) in [
        (
            "label=flat:1",
            422,
            "is not a variable of this dashboard; choose from",
        ),
        ("label=shop:s1&label=shop:s2", 422, "only one value"),
        ("label=shop", 400, "key:value"),
        ("range=soon", 400, "is not a range"),
        ("range=today&from=-1h", 422, "either `range`"),
        ("from=now&to=-1h", 422, "is after `to`"),
        ("points=0", 422, "from 1 to 10000"),
        ("range=-1000y", 422, "at most 10000 buckets"),
        ("things=b", 422, "unknown parameter"),
    ] {
        app.get(&format!("{WIDGET}?{query}"))
            .await
            .refuses(status, cause);
    }
    app.get(&format!("{WIDGET}2"))
        .await
        .refuses(404, "no such widget");
    let unknown = json!({"kind": "line", "fn": "avg"});
    preview(&app, json!({}), unknown, "")
        .await
        .refuses(422, "is not a function");
}
