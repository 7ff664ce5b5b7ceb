//! The dashboard that is made from a domain's things.

use super::{FLAT, THINGS, widget_ids};
use crate::support::*;

const SUGGESTION: &str = "/v1/domains/acme/dashboard-suggestion";

/// The suggestion, after checking that it can be saved and that each of its widgets runs.
async fn usable_suggestion(app: &App) -> Value {
    let mut dashboard = app.get(SUGGESTION).await.is(200).json;
    dashboard["name"] = json!("flat");
    app.put(FLAT, &dashboard).await.is(201);
    for id in widget_ids(&dashboard).as_array().unwrap() {
        let path = format!("{FLAT}/widgets/{}", id.as_str().unwrap());
        app.get(&path).await.is(200);
    }
    dashboard
}

#[tokio::test]
async fn an_empty_domain_gets_a_dashboard_that_fills_as_things_arrive() {
    let dashboard = usable_suggestion(&App::with_domain().await).await;
    assert_eq!(widget_ids(&dashboard), json!(["note", "status", "alerts"]));
}

#[tokio::test]
async fn counters_of_different_media_get_their_own_bars_and_the_flat_becomes_a_variable() {
    let app = App::with_domain().await;
    for (medium, unit, order) in [("electricity", "kWh", 1), ("water", "m³", 2)] {
        let profile = json!({"labels": {"medium": medium}, "units": {"total": unit},
            "fields": {"total": {"counter": "meter", "order": order}, "rssi": {"hidden": true}}});
        let path = format!("/v1/domains/acme/profiles/{medium}");
        app.put(&path, profile).await.is(201);
        for flat in ["1a", "2b"] {
            let thing = format!("{medium}-{flat}");
            let meter = json!({"thing": thing, "labels": {"medium": medium, "flat": flat}});
            app.post(THINGS, meter).await.is(201);
            let reading = json!({"total": 5, "rssi": -70, "firmware": "1.2"});
            let path = format!("{THINGS}/{thing}/metrics");
            app.post(&path, reading).await.is(200);
        }
    }
    let dashboard = usable_suggestion(&app).await;
    let expected = json!({"variables": ["flat"], "widgets": [
        {"kind": "value", "title": "Total (electricity), highest use", "fn": "increase", "range": "-7d"},
        {"kind": "value", "labels": {"medium": "water"}},
        {"kind": "status"},
        {"kind": "alerts"},
        {"kind": "bar", "labels": {"medium": "electricity"}, "fields": ["total"], "fn": "increase", "by": "thing"},
        {"kind": "bar", "title": "Total (water)", "layout": {"x": 6, "width": 6}}]});
    assert!(contains(&dashboard, &expected), "{dashboard:#}");
}

#[tokio::test]
async fn a_main_meter_is_not_added_to_the_meters_behind_it() {
    let app = App::with_domain().await;
    for (thing, used) in [("main", 30), ("flat-1", 10), ("flat-2", 15)] {
        let meter = json!({"thing": thing, "fields": {"total": {"counter": "meter"}}});
        app.post(THINGS, meter).await.is(201);
        let readings = json!([{"timestamp": "2025-11-01T00:00:00Z", "total": 100},
            {"timestamp": "2025-11-02T00:00:00Z", "total": 100 + used}]);
        let path = format!("{THINGS}/{thing}/metrics");
        app.post(&path, readings).await.is(200);
    }
    let dashboard = usable_suggestion(&app).await;
    assert_ne!(dashboard["widgets"][3]["stacked"], true);
    let path = format!("{FLAT}/widgets/value-1?from=2025-10-30&to=2025-11-08");
    let highest = json!({"items": [{"thing": "main", "total.increase": 30}]});
    app.get(&path).await.has(highest);
}

#[tokio::test]
async fn the_field_of_a_rule_comes_first_and_radio_fields_are_left_out() {
    let app = App::with_domain().await;
    let rule = json!({"field": "temperature", "above": 8});
    app.put("/v1/domains/acme/rules/warm", rule).await.is(201);
    let reading = json!({"battery": 3, "f_cnt": 17, "f_port": 2, "lora.rssi": -97, "ldr": 40, "temperature": 4});
    app.post(METRICS, reading).await.is(200);
    let dashboard = usable_suggestion(&app).await;
    let widgets = dashboard["widgets"].as_array().unwrap();
    assert_eq!(
        column(&widgets[5..], "fields"),
        json!([["temperature"], ["battery"], ["ldr"]])
    );
}

#[tokio::test]
async fn odd_field_names_are_charted_and_a_position_gets_a_map() {
    let app = App::with_domain().await;
    let reading =
        json!({"lat": 52.1, "lon": 5.1, "a,b": 1, "<b>\"é\" x.mean": 2, "x".repeat(250): 3});
    app.post(METRICS, reading).await.is(200);
    let dashboard = usable_suggestion(&app).await;
    let charts = &dashboard["widgets"].as_array().unwrap()[5..];
    assert_eq!(
        column(charts, "kind"),
        json!(["line", "line", "line", "map"])
    );
    assert_eq!(charts[1]["fields"], json!(["a,b"]));
    assert_eq!(charts[3]["tracks"], true);
}

#[tokio::test]
async fn a_large_domain_is_sampled_and_its_charts_name_a_few_things() {
    let app = App::with_domain().await;
    let readings =
        (0..120).map(|number| json!({"thing": format!("t{number:03}"), "level": number}));
    let write = app.post("/v1/domains/acme/metrics", Value::from_iter(readings));
    write.await.is(200);
    let [_, _, calls] = app.get(SUGGESTION).await.cost();
    assert!(calls < 120.0, "{calls} calls");
    let dashboard = usable_suggestion(&app).await;
    assert_eq!(dashboard["widgets"][0]["title"], "Level, mean (8 things)");
    assert_eq!(
        dashboard["widgets"][3]["things"].as_array().unwrap().len(),
        8
    );
}
