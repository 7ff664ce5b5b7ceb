//! Which properties each kind of widget uses.

use serde::Serialize;
use serde_json::{Value, json};
use store::{Error, Result};

use crate::{Widget, WidgetKind};

const COMMON: &[&str] = &["id", "kind", "title", "layout"];
const SELECTION: &[&str] = &["things", "labels", "except", "ignore_variables"];
const DISPLAY: &[&str] = &["fields", "unit", "decimals", "limits"];
const AGGREGATION: &[&str] = &[
    "fn",
    "every",
    "by",
    "offset",
    "during",
    "top",
    "bottom",
    "threshold",
    "fill",
    "interpolation",
    "hold",
    "counter",
    "max_rate",
];
const FORMULA: &[&str] = &["queries", "formula"];

pub fn is_query_property(name: &str) -> bool {
    name == "fields" || SELECTION.contains(&name) || AGGREGATION.contains(&name)
}

/// The properties that a kind uses besides the common ones.
fn used_by(kind: WidgetKind) -> Vec<&'static str> {
    let figures = [SELECTION, DISPLAY, AGGREGATION, &["range"]].concat();
    match kind {
        WidgetKind::Value => [&figures[..], FORMULA, &["gauge"]].concat(),
        WidgetKind::Line => figures,
        WidgetKind::Bar => [&figures[..], FORMULA, &["stacked"]].concat(),
        WidgetKind::Table => [&figures[..], FORMULA, &["columns", "totals"]].concat(),
        WidgetKind::Status => [SELECTION, DISPLAY].concat(),
        WidgetKind::Map => [SELECTION, DISPLAY, &["range", "position", "tracks"]].concat(),
        WidgetKind::Alerts => SELECTION.to_vec(),
        WidgetKind::Text => vec!["text"],
        WidgetKind::Control => [SELECTION, &["control"]].concat(),
    }
}

/// The names of the properties that are set, since the others are not serialized.
pub fn set_in(value: &impl Serialize) -> Vec<String> {
    match json!(value) {
        Value::Object(properties) => properties.into_iter().map(|(name, _)| name).collect(),
        _ => Vec::new(),
    }
}

/// The name that a kind of widget or of input has in JSON.
pub fn name_of(kind: impl Serialize) -> String {
    json!(kind).as_str().unwrap_or_default().to_owned()
}

/// Refuses a property that would have no effect.
pub fn check(widget: &Widget) -> Result<()> {
    let used = used_by(widget.kind);
    let kind = name_of(widget.kind);
    let shows_latest = matches!(widget.kind, WidgetKind::Value | WidgetKind::Table)
        && widget.query.function.is_none()
        && widget.queries.is_empty();
    let is_by_thing = widget.query.by.as_deref() == Some("thing");
    for name in set_in(widget) {
        let name = name.as_str();
        if !COMMON.contains(&name) && !used.contains(&name) {
            let used = used.join(", ");
            let detail =
                format!("a widget of the kind `{kind}` does not use this; it takes {used}");
            return Err(Error::invalid(name, detail));
        }
        // Latest values are by thing anyway.
        if shows_latest && AGGREGATION.contains(&name) && !(name == "by" && is_by_thing) {
            let detail = format!("this needs `fn`, without which a {kind} shows the latest values");
            return Err(Error::invalid(name, detail));
        }
    }
    Ok(())
}
