//! A landlord's 60 meters: use and cost across a replacement and a new price, and main minus flats.

use super::*;

pub const MONTHS: &str = "from=2025-09-01&to=2025-11-01";
const DATES: [&str; 5] = [
    "2025-09-01",
    "2025-09-16",
    "2025-10-01",
    "2025-10-16",
    "2025-11-01",
];
/// What flat 1 has used by each date. Flat N uses N times as much.
const USED: [i64; 5] = [0, 10, 30, 60, 100];

/// 20 flats with three meters each, and a main meter that counts as much as 215 times flat 1. The
/// electricity meter of flat 1 is replaced in October.
pub async fn building() -> App {
    let mut meters = vec![("main".to_owned(), json!({}), 215)];
    for flat in 1..=20 {
        for medium in ["electricity", "water", "heat"] {
            let labels = json!({"flat": format!("{flat:02}"), "medium": medium});
            meters.push((format!("{medium}-{flat:02}"), labels, flat));
        }
    }
    let mut things = Vec::new();
    let mut all = Vec::new();
    for (thing, labels, factor) in meters {
        let is_replaced = thing == "electricity-01";
        let unit = if labels["medium"] == "water" {
            "m³"
        } else {
            "kWh"
        };
        let replacement =
            json!({"field": "total", "at": "2025-10-10T10:00:00Z", "old": 1_045, "new": 5});
        let corrections = Vec::from_iter(is_replaced.then_some(replacement));
        things.push(json!({"thing": thing, "labels": labels, "units": {"total": unit}, "corrections": corrections}));
        for (date, used) in DATES.into_iter().zip(USED) {
            let start = if is_replaced && date > "2025-10-10" {
                -40
            } else {
                1_000
            };
            all.push(json!({"thing": thing, "timestamp": date, "total": start + used * factor}));
        }
    }
    let app = app_with(json!(things)).await;
    app.post(&format!("{DOMAIN}/metrics"), json!(all))
        .await
        .is(200);
    app
}

pub fn dashboard() -> Value {
    json!({"variables": ["flat"], "constants": {
        "price": [{"from": "2025-01-01", "value": 0.3}, {"from": "2025-10-16", "value": 0.4}],
        "fee": [{"from": "2025-01-01", "value": 9.9}],
    }})
}

/// A table of each flat's use and cost in each month.
pub fn bill() -> Value {
    json!({"kind": "table", "fields": ["total"], "fn": "increase", "every": "1mo", "by": "label:flat", "totals": true,
    "queries": {"kwh": {"labels": {"medium": "electricity"}}, "water": {"labels": {"medium": "water"}}},
    "columns": [
        {"title": "Electricity", "formula": "kwh"},
        {"title": "Cost", "formula": "kwh * price + fee", "unit": "€", "decimals": 2},
        {"title": "Water", "formula": "water"},
    ]})
}

pub fn main_minus_flats() -> Value {
    json!({"kind": "bar", "fields": ["total"], "fn": "increase", "every": "1mo", "ignore_variables": true, "formula": "main - flats",
        "queries": {"main": {"things": ["main"]}, "flats": {"labels": {"medium": "electricity"}}}})
}

#[tokio::test]
async fn each_flat_has_its_monthly_use_and_cost() {
    let app = building().await;
    save(&app, dashboard(), bill()).await;
    let all = app.get(&format!("{WIDGET}?{MONTHS}")).await.is(200).has(json!({
        "by": "label:flat", "every": "1mo", "warnings": null,
        "columns": [{"key": "column1", "name": "Electricity", "unit": "kWh"}, {"unit": "€", "decimals": 2}, {"unit": "m³"}],
        "totals": {"column1": 21_000, "column2": 210 * (9 + 25) + 396, "column3": 21_000},
    }));
    let path = format!(
        "{DOMAIN}/metrics/aggregate?label=medium:electricity&fn=increase&every=1mo&by=label:flat&{MONTHS}"
    );
    let expected = app.get(&path).await;
    assert_eq!(
        column(all.items(), "column1"),
        column(expected.items(), "total.increase")
    );

    let flat = app.get(&format!("{WIDGET}?{MONTHS}&label=flat:01")).await;
    assert_eq!(
        flat["items"],
        json!([
            {"timestamp": "2025-09-01T00:00:00+02:00", "label": "01", "column1": 30, "column2": 18.9, "column3": 30},
            {"timestamp": "2025-10-01T00:00:00+02:00", "label": "01", "column1": 70, "column2": 34.9, "column3": 70},
        ])
    );

    let shares = json!({"kind": "table", "fields": ["total"], "fn": "increase", "by": "label:flat", "totals": true,
        "labels": {"medium": "electricity"}, "queries": {"own": {}, "all": {"by": "none"}},
        "columns": [{"title": "Share", "formula": "own / all * 210"}, {"title": "All", "formula": "all"}]});
    let reply = show(&app, shares, MONTHS).await;
    assert_eq!(column(reply.items(), "column1"), Value::from_iter(1..=20));
    assert_eq!(reply["totals"], Value::Null);
}

#[tokio::test]
async fn main_minus_flats_warns_of_a_meter_without_a_value() {
    let app = building().await;
    save(&app, dashboard(), main_minus_flats()).await;
    let path = format!("{WIDGET}?{MONTHS}&label=flat:01");
    app.get(&path).await.has(json!({"items": [{"value": 150}, {"value": 350}], "columns": [{"unit": "kWh"}], "warnings": null}));

    app.delete(&format!(
        "{DOMAIN}/things/electricity-03/metrics?from=2025-10-01&to=now"
    ))
    .await
    .is(200);
    app.get(&path)
        .await
        .warns("is too low")
        .warns("electricity-03")
        .warns("2025-10-01T00:00:00+02:00");

    app.delete(&format!("{DOMAIN}/things/main")).await.is(202);
    app.advance(5);
    app.get(&path)
        .await
        .warns("matches no thing")
        .has(json!({"items": [{"value": null}, {"value": null}]}));
}
