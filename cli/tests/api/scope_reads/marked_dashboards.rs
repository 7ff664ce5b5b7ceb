//! Dashboards with every kind of widget, whose definitions name what a scope hides.

use super::ACME;
use crate::support::*;

/// A widget of this kind that would show as much of its things as it can.
fn widget_of_kind(kind: &str) -> Value {
    let mut widget = match kind {
        "value" => json!({"fields": ["v"], "fn": "max"}),
        "status" => json!({"fields": ["v", "text"]}),
        "line" => json!({"fields": ["v"], "fn": "last", "every": "1d", "fill": "previous"}),
        "bar" => json!({"fields": ["total"], "fn": "increase", "every": "1d", "by": "label:shop"}),
        "map" => json!({"fields": ["text"], "tracks": true}),
        "control" => json!({"control": {"input": "switch", "state": "mode"}}),
        "table" | "alerts" => json!({}),
        "text" => json!({"text": "A note"}),
        _ => panic!("add a `{kind}` widget to the test of markers"),
    };
    widget["kind"] = json!(kind);
    widget
}

/// Three widgets of each kind: of all things, of a visible and a hidden thing, and of hidden things.
fn widgets_of_every_kind() -> Vec<Value> {
    let document = json!(thingstead::app::openapi());
    let kinds = document["components"]["schemas"]["WidgetKind"]["enum"].as_array();
    let mut widgets = Vec::new();
    for kind in kinds.unwrap() {
        let of_all = widget_of_kind(kind.as_str().unwrap());
        if kind != "text" {
            let mut of_both = of_all.clone();
            of_both["things"] = json!(["t1", "t2-zzhidden-thing"]);
            let mut of_hidden = of_all.clone();
            of_hidden["labels"] = json!({"shop": "zzhidden-label"});
            of_hidden["title"] = json!("zzhidden-text");
            widgets.extend([of_both, of_hidden]);
        }
        widgets.push(of_all);
    }
    widgets
}

fn formula_widgets() -> [Value; 3] {
    let queries = json!({
        "own": {"things": ["t1", "t2-zzhidden-thing"], "fields": ["v"], "fn": "max"},
        "other": {"labels": {"shop": "zzhidden-label"}, "fields": ["zzhidden-field"], "fn": "max"},
    });
    let columns = json!([
        {"title": "Own", "formula": "own"},
        {"title": "Difference", "formula": "other - own"},
    ]);
    [
        json!({"kind": "value", "queries": queries, "formula": "other * rate"}),
        json!({"kind": "bar", "every": "1d", "queries": queries, "formula": "own + other"}),
        json!({"kind": "table", "by": "thing", "queries": queries, "columns": columns}),
    ]
}

/// Stores the dashboard `x`, which a scope cuts down, and `y`, which it hides. Returns the path of
/// each widget below `dashboards/`.
pub async fn add_dashboards(app: &App) -> Vec<String> {
    let mut widgets = widgets_of_every_kind();
    widgets.extend(formula_widgets());
    let mut paths = vec!["y/widgets/only".to_owned()];
    for (index, widget) in widgets.iter_mut().enumerate() {
        widget["id"] = json!(format!("w{index}"));
        paths.push(format!("x/widgets/w{index}"));
    }
    let shared = json!({"range": "-30d", "variables": ["shop"], "widgets": widgets,
        "constants": {"rate": [{"from": "2025-01-01", "value": 7_770_011}]}});
    let hidden = json!({"title": "zzhidden-text", "range": "-30d", "variables": ["shop"],
        "widgets": [{"id": "only", "kind": "table", "things": ["t2-zzhidden-thing"],
            "fields": ["zzhidden-field"]}]});
    app.put(&format!("{ACME}/dashboards/x"), shared)
        .await
        .is(201);
    app.put(&format!("{ACME}/dashboards/y"), hidden)
        .await
        .is(201);
    paths
}
