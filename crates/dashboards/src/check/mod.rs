//! Validates a definition. Each error names its place, such as `widgets[2].fn`.

mod control;
mod formulas;
mod place;
mod properties;
mod widget;

use serde::Deserialize;
use serde_json::{Value, json};
use series::{Zone, quote, time::parse_instant};
use store::{Attributes, Error, Result};

use self::place::{MAX_TITLE_CHARS, check_count, check_range, check_text, within};
use crate::{
    Layout, WidgetQuery,
    dashboard::{Constant, Dashboard},
};

/// Every request for a widget reads the whole definition.
const MAX_BYTES: usize = 64 * 1024;
const MAX_WIDGETS: usize = 50;
const MAX_VARIABLES: usize = 5;
const MAX_CONSTANTS: usize = 50;
/// A formula is computed separately between each two changes.
const MAX_CHANGES: usize = 200;

impl Dashboard {
    /// Refuses a definition that cannot be shown as it is written. `zone` is the domain's.
    pub fn check(&self, zone: &Zone) -> Result<()> {
        let size = serde_json::to_vec(self).map_err(Error::storage)?.len();
        if size > MAX_BYTES {
            return Err(Error::TooLarge(format!(
                "a dashboard takes at most 64 KiB as JSON, and this one takes {size} bytes"
            )));
        }
        check_text("title", self.title.as_deref(), MAX_TITLE_CHARS)?;
        check_range(self.range.as_deref())?;
        check_variables(&self.variables)?;
        check_count("constants", self.constants.len(), MAX_CONSTANTS)?;
        for (name, changes) in &self.constants {
            formulas::check_name("constants", name)?;
            check_constant(&format!("constants.{name}"), changes, zone)?;
        }
        check_count("widgets", self.widgets.len(), MAX_WIDGETS)?;
        for index in 0..self.widgets.len() {
            within(&format!("widgets[{index}]"), self.check_widget(index))?;
        }
        Ok(())
    }

    /// Checks a widget by itself, and against the widgets before it.
    fn check_widget(&self, index: usize) -> Result<()> {
        let current = &self.widgets[index];
        widget::check(current)?;
        formulas::check(current, &self.constants)?;
        for earlier in &self.widgets[..index] {
            let id = &earlier.id;
            if *id == current.id {
                let detail = format!("an earlier widget has the id `{id}`");
                return Err(Error::invalid("id", detail));
            }
            if earlier.layout.zip(current.layout).is_some_and(overlap) {
                let detail = format!("this overlaps the widget `{id}`");
                return Err(Error::invalid("layout", detail));
            }
        }
        Ok(())
    }
}

/// Both layouts must have been checked, so that the sums cannot overflow.
fn overlap((one, other): (Layout, Layout)) -> bool {
    let is_left_of = |a: Layout, b: Layout| a.x + a.width <= b.x;
    let is_above = |a: Layout, b: Layout| a.y + u16::from(a.height) <= b.y;
    !(is_left_of(one, other)
        || is_left_of(other, one)
        || is_above(one, other)
        || is_above(other, one))
}

fn check_variables(keys: &[String]) -> Result<()> {
    check_count("variables", keys.len(), MAX_VARIABLES)?;
    for (index, key) in keys.iter().enumerate() {
        let place = format!("variables[{index}]");
        check_text(&place, Some(key), 128)?;
        if key.is_empty() || key.contains(':') {
            let detail = "a variable is the key of a label, such as `flat`, and has no `:`";
            return Err(Error::invalid(&place, detail));
        }
        if keys[..index].contains(key) {
            let detail = format!("{} is listed twice", quote(key));
            return Err(Error::invalid(&place, detail));
        }
    }
    Ok(())
}

fn check_constant(place: &str, changes: &[Constant], zone: &Zone) -> Result<()> {
    if changes.is_empty() {
        let detail = r#"give at least one value, as in [{"from": "2026-01-01", "value": 0.3}]"#;
        return Err(Error::invalid(place, detail));
    }
    check_count(place, changes.len(), MAX_CHANGES)?;
    let mut previous = None;
    for (index, change) in changes.iter().enumerate() {
        let place = format!("{place}[{index}].from");
        let from = parse_instant(&change.from, zone, None);
        let from = Some(from.map_err(|why| Error::invalid(&place, why))?);
        if from <= previous {
            let detail = "this must be later than the change before it; list the oldest first";
            return Err(Error::invalid(&place, detail));
        }
        previous = from;
    }
    Ok(())
}

/// Refuses a property of a widget's own query that has the wrong type. Call this on a definition's
/// JSON before parsing it: serde cannot say which property of a flattened struct caused an error.
pub fn check_query_types(definition: &Attributes) -> Result<()> {
    let widgets = definition.get("widgets").and_then(Value::as_array);
    for (index, widget) in widgets.into_iter().flatten().enumerate() {
        for (name, value) in widget.as_object().into_iter().flatten() {
            if properties::is_query_property(name)
                && let Err(error) = WidgetQuery::deserialize(json!({ name: value }))
            {
                return Err(Error::invalid(&format!("widgets[{index}].{name}"), error));
            }
        }
    }
    Ok(())
}
