//! Checks the properties of one widget, apart from its formulas.

use series::{is_field_name, quote};
use store::{Error, Result};

use super::{
    control,
    place::{MAX_TITLE_CHARS, check_count, check_number_format, check_range, check_text, within},
    properties,
};
use crate::{Layout, Limit, Position, Widget, WidgetKind};

const MAX_NOTE_CHARS: usize = 10_000;
const MAX_LIMITS: usize = 10;
const MAX_HEIGHT: u8 = 40;
/// Enough for the most widgets of the greatest height, one below the other.
const MAX_ROW: u16 = 2_000;

pub fn check(widget: &Widget) -> Result<()> {
    properties::check(widget)?;
    check_text("title", widget.title.as_deref(), MAX_TITLE_CHARS)?;
    check_text("text", widget.text.as_deref(), MAX_NOTE_CHARS)?;
    check_range(widget.range.as_deref())?;
    check_number_format(widget.unit.as_deref(), widget.decimals)?;
    if let Some(layout) = widget.layout {
        within("layout", check_layout(layout))?;
    }
    check_count("limits", widget.limits.len(), MAX_LIMITS)?;
    for (index, limit) in widget.limits.iter().enumerate() {
        within(&format!("limits[{index}]"), check_limit(limit))?;
    }
    if widget.gauge.is_some_and(|gauge| gauge.min >= gauge.max) {
        return Err(Error::invalid("gauge.max", "this must be above `min`"));
    }
    if let Some(position) = &widget.position {
        within("position", check_position(position))?;
    }
    match &widget.control {
        Some(input) => within("control", control::check(input))?,
        None if widget.kind == WidgetKind::Control => {
            let detail = r#"this is required, as in {"input": "switch", "state": "open"}"#;
            return Err(Error::invalid("control", detail));
        }
        None => {}
    }
    check_own_query(widget)
}

fn check_own_query(widget: &Widget) -> Result<()> {
    if !widget.queries.is_empty() {
        // The rest is checked as a part of each query that inherits it.
        return widget.query.functions().map(drop);
    }
    let mut query = widget.query.clone();
    if matches!(widget.kind, WidgetKind::Line | WidgetKind::Bar) {
        query.by.get_or_insert_with(|| "thing".into());
    }
    query.check()
}

fn check_layout(layout: Layout) -> Result<()> {
    let columns = Layout::COLUMNS;
    let refuse = |property, detail: String| Err(Error::invalid(property, detail));
    if layout.x >= columns {
        return refuse("x", format!("this is from 0 to {}", columns - 1));
    }
    let room = columns - layout.x;
    if !(1..=room).contains(&layout.width) {
        let detail = format!("this is from 1 to {room}, because the grid has {columns} columns");
        return refuse("width", detail);
    }
    if layout.y > MAX_ROW {
        return refuse("y", format!("this is from 0 to {MAX_ROW}"));
    }
    if !(1..=MAX_HEIGHT).contains(&layout.height) {
        return refuse("height", format!("this is from 1 to {MAX_HEIGHT}"));
    }
    Ok(())
}

fn check_limit(limit: &Limit) -> Result<()> {
    if limit.above.is_some() == limit.below.is_some() {
        let detail = "a limit has either `above` or `below`; give two limits for a band";
        return Err(Error::invalid("above", detail));
    }
    check_text("label", limit.label.as_deref(), MAX_TITLE_CHARS)
}

fn check_position(position: &Position) -> Result<()> {
    let fields = [
        ("latitude", &position.latitude),
        ("longitude", &position.longitude),
    ];
    for (property, field) in fields {
        if !is_field_name(field) {
            let detail = format!("{} cannot be the name of a field", quote(field));
            return Err(Error::invalid(property, detail));
        }
    }
    if position.latitude == position.longitude {
        let detail = "this must be another field than `latitude`";
        return Err(Error::invalid("longitude", detail));
    }
    Ok(())
}
