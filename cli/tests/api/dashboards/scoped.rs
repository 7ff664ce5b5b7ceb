//! What a caller with a scope sees of a definition.

use super::{DASHBOARDS, FLAT, landlord, widget_ids};
use crate::support::*;

async fn tenant(app: &App) -> Client {
    let key = json!({"role": "viewer", "scope": {"labels": {"flat": ["1a"]}}});
    app.key("/v1/domains/acme/keys", key).await
}

#[tokio::test]
async fn a_scoped_caller_sees_nothing_of_the_widgets_and_constants_of_other_things() {
    let app = landlord().await;
    let price = json!([{"from": "2025-01-01", "value": 0.3}]);
    let dashboard = json!({"variables": ["flat"], "constants": {"price": price, "rent_2b": price}, "widgets": [
        {"id": "all", "kind": "status"},
        {"id": "note", "kind": "text", "text": "Read on the first of each month."},
        {"id": "both", "kind": "line", "things": ["meter-1a", "meter-2b"]},
        {"id": "named-2b", "kind": "line", "title": "Flat 2b", "things": ["meter-2b"]},
        {"id": "labelled-2b", "kind": "line", "labels": {"flat": "2b"}},
        {"id": "rest", "kind": "value", "fields": ["total"], "fn": "increase", "formula": "(whole - own) * rent_2b",
         "queries": {"whole": {"things": ["main"]}, "own": {"labels": {"flat": "1a"}}}},
        {"id": "bill", "kind": "table", "things": ["meter-2b"], "fields": ["total"], "fn": "increase",
         "queries": {"own": {"things": ["meter-1a"]}, "other": {}},
         "columns": [{"title": "Cost", "formula": "own * price"}, {"title": "Share", "formula": "own / other"}]}]});
    app.put(FLAT, dashboard).await.is(201);

    let tenant = tenant(&app).await;
    let seen = tenant.get(FLAT).await.is(200);
    assert_eq!(
        widget_ids(&seen.json),
        json!(["all", "note", "both", "bill"])
    );
    assert_eq!(seen["widgets"][2]["things"], json!(["meter-1a"]));
    assert_eq!(
        seen["widgets"][3]["queries"],
        json!({"own": {"things": ["meter-1a"]}})
    );
    assert!(seen["constants"]["price"].is_array());
    assert!(!seen.text().contains("2b") && !seen.text().contains("main"));
    assert_eq!(json!(tenant.all(DASHBOARDS).await), json!([seen.json]));

    let hidden = tenant
        .get(&format!("{FLAT}/widgets/named-2b"))
        .await
        .is(200);
    assert!(hidden.items().is_empty() && !hidden.text().contains("2b"));

    let variables = format!("{FLAT}/variables");
    let flats = |values: Value| json!({"items": [{"key": "flat", "values": values}]});
    assert_eq!(tenant.get(&variables).await.json, flats(json!(["1a"])));
    assert_eq!(app.get(&variables).await.json, flats(json!(["1a", "2b"])));
}

#[tokio::test]
async fn a_dashboard_that_is_only_about_other_things_is_not_listed_and_is_empty() {
    let app = landlord().await;
    for (name, flat) in [("a", "1a"), ("b", "2b"), ("c", "1a"), ("d", "2b")] {
        let dashboard = json!({"title": format!("Flat {flat}"), "widgets": [
            {"id": "note", "kind": "text", "text": format!("For the tenant of {flat}")},
            {"id": "use", "kind": "line", "labels": {"flat": flat}}]});
        let path = format!("{DASHBOARDS}/{name}");
        app.put(&path, dashboard).await.is(201);
    }
    let tenant = tenant(&app).await;
    let listed = tenant.all(&format!("{DASHBOARDS}?limit=1")).await;
    assert_eq!(column(&listed, "name"), json!(["a", "c"]));
    let other = tenant.get(&format!("{DASHBOARDS}/b")).await;
    assert_eq!(other.json, json!({"name": "b", "widgets": []}));
}
