//! Definitions that are refused, each with its place and its cause.

use super::FLAT;
use crate::support::*;

async fn assert_refused(app: &App, definition: &Value, place: &str, cause: &str) {
    let reply = app.put(FLAT, definition).await.refuses(422, cause);
    assert_eq!(reply["errors"][0]["field"], place, "{definition}");
}

/// Each case is a widget, the place of its error, and a part of the cause. The widget is the
/// dashboard's second.
async fn assert_widgets_refused(cases: Value) {
    let app = App::with_domain().await;
    for case in cases.as_array().unwrap() {
        let mut widget = case[0].clone();
        if widget["id"].is_null() {
            widget["id"] = json!("second");
        }
        let first = json!({"id": "first", "kind": "alerts", "layout": {"x": 0, "y": 0, "width": 6, "height": 2}});
        let price = json!([{"from": "2025-01-01", "value": 0.3}]);
        let definition = json!({"constants": {"price": price}, "widgets": [first, widget]});
        let place = format!("widgets[1]{}", case[1].as_str().unwrap());
        assert_refused(&app, &definition, &place, case[2].as_str().unwrap()).await;
    }
    app.get(FLAT).await.is(404);
}

#[tokio::test]
async fn a_widget_with_an_unknown_or_unused_property_is_refused() {
    assert_widgets_refused(json!([
        [{"kind": "pie"}, ".kind", "unknown value `pie`"],
        [{"kind": "line", "fn": "average"}, ".fn", "`average` is not a function"],
        [{"kind": "line", "colour": "red"}, "", "unknown property `colour`"],
        [{"kind": "line", "top": "five"}, ".top", "invalid type"],
        [{"kind": "line", "things": ["a b"]}, ".things", "not a valid name"],
        [{"kind": "line", "every": "often"}, ".every", "often"],
        [{"kind": "line", "range": "soon"}, ".range", "soon"],
        [{"kind": "line", "stacked": true}, ".stacked", "`line` does not use this"],
        [{"kind": "text", "things": ["t1"]}, ".things", "`text` does not use this"],
        [{"kind": "status", "fn": "max"}, ".fn", "`status` does not use this"],
        [{"kind": "table", "every": "1d"}, ".every", "needs `fn`"],
        [{"kind": "alerts", "id": "first"}, ".id", "an earlier widget"],
    ]))
    .await;
}

#[tokio::test]
async fn a_widget_that_cannot_be_drawn_is_refused() {
    let placed = |x: u8, y: u16, width: u8, height: u8| json!({"kind": "alerts", "layout": {"x": x, "y": y, "width": width, "height": height}});
    let control = |control: Value| json!({"kind": "control", "control": control});
    assert_widgets_refused(json!([
        [placed(255, 5, 255, 1), ".layout.x", "0 to 11"],
        [placed(8, 5, 5, 1), ".layout.width", "1 to 4"],
        [placed(0, 65_535, 1, 1), ".layout.y", "0 to 2000"],
        [placed(0, 5, 1, 0), ".layout.height", "1 to 40"],
        [placed(5, 1, 2, 2), ".layout", "overlaps the widget `first`"],
        [{"kind": "value", "gauge": {"min": 1, "max": 1}}, ".gauge.max", "above `min`"],
        [{"kind": "value", "limits": [{"above": 1, "below": 0}]}, ".limits[0].above", "either"],
        [{"kind": "value", "decimals": 16}, ".decimals", "0 to 15"],
        [{"kind": "map", "position": {"latitude": "", "longitude": "x"}}, ".position.latitude", "field"],
        [{"kind": "control"}, ".control", "required"],
        [control(json!({"input": "switch", "state": "open", "max": 5})), ".control.max", "a switch"],
        [control(json!({"input": "switch", "state": "open", "off": true})), ".control.off", "differ"],
        [control(json!({"input": "slider", "state": "level", "min": 100})), ".control.max", "above"],
        [control(json!({"input": "button", "state": "go", "timeout": "x"})), ".control.timeout", "`x`"],
    ]))
    .await;
}

#[tokio::test]
async fn a_formula_that_cannot_be_computed_is_refused() {
    let table = |formula: &str, b: Value| {
        json!({"kind": "table", "fields": ["total"], "fn": "increase", "by": "thing",
            "queries": {"a": {}, "b": b}, "formula": formula})
    };
    let columns = json!([{"title": "A", "formula": "a"}, {"title": "B", "formula": "nope"}]);
    let queries = json!({"a": {"fields": ["total"], "fn": "sum"}});
    assert_widgets_refused(json!([
        [table("a * prize", json!({})), ".formula", "`prize` is neither a query of this widget nor a constant; choose from `a`, `b`, `price`"],
        [table("a +", json!({})), ".formula", "position 4"],
        [table("total(a)", json!({})), ".formula", "`total` is not a function"],
        [table("price * 2", json!({})), ".formula", "at least one of the widget's"],
        [table("a * attributes.area", json!({})), ".formula", "attributes"],
        [table("a - b", json!({"every": "1d"})), ".queries.b.every", "differs"],
        [table("a - b", json!({"by": "label:flat"})), ".queries.b.by", "differs"],
        [table("a - b", json!({"fn": "min,max"})), ".queries.b.fn", "exactly one"],
        [table("a - b", json!({"fn": "total"})), ".queries.b.fn", "not a function"],
        [table("a - b", json!({"fields": ["x", "y"]})), ".queries.b.fields", "exactly one"],
        [table("a - b", json!({"top": 3})), ".queries.b.top", "ranked"],
        [{"kind": "bar", "every": "often", "queries": queries, "formula": "a"}, ".every", "often"],
        [{"kind": "table", "queries": queries, "columns": columns}, ".columns[1].formula", "`nope`"],
        [{"kind": "value", "queries": queries}, ".formula", "required"],
        [{"kind": "value", "queries": {"price": {}}, "formula": "price"}, ".queries", "also the name of a constant"],
    ]))
    .await;
}

#[tokio::test]
async fn a_dashboard_with_a_bad_setting_or_past_a_limit_is_refused() {
    let app = App::with_domain().await;
    let price = |dates: &[&str]| {
        let changes = dates.iter().map(|from| json!({"from": from, "value": 1}));
        json!({"constants": {"price": Value::from_iter(changes)}})
    };
    let notes = |count: usize, length: usize| {
        let note =
            |id: usize| json!({"id": id.to_string(), "kind": "text", "text": "x".repeat(length)});
        json!({"widgets": Value::from_iter((0..count).map(note))})
    };
    for (definition, place, cause) in [
        (json!({"range": "7d"}), "range", "7d"),
        (json!({"variables": ["flat:1a"]}), "variables[0]", "no `:`"),
        (
            json!({"variables": ["flat", "flat"]}),
            "variables[1]",
            "twice",
        ),
        (json!({"title": "x".repeat(257)}), "title", "256"),
        (price(&[]), "constants.price", "at least one"),
        (price(&["June"]), "constants.price[0].from", "June"),
        (
            price(&["2025-06-01", "2025-01-01"]),
            "constants.price[1].from",
            "oldest first",
        ),
        (notes(51, 1), "widgets", "at most 50"),
    ] {
        assert_refused(&app, &definition, place, cause).await;
    }
    app.put(FLAT, notes(7, 10_000)).await.refuses(413, "64 KiB");
    app.put(FLAT, notes(50, 1_000)).await.is(201);
}
