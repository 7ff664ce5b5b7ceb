//! Cuts a definition down to what a caller with a scope may see.

use std::collections::BTreeSet;

use fields::Expression;
use telemetry::VisibleThings;

use crate::{Widget, WidgetKind, WidgetQuery, dashboard::Dashboard};

/// The dashboard without the widgets that have nothing to show of `visible`, and without the names
/// and labels of other things. `None` if all its widgets but the notes are about other things,
/// since its title and its notes probably are too.
pub(crate) fn visible_part(mut dashboard: Dashboard, visible: &VisibleThings) -> Option<Dashboard> {
    if visible.things().is_none() {
        return Some(dashboard);
    }
    let has_data = |dashboard: &Dashboard| {
        let mut widgets = dashboard.widgets.iter();
        widgets.any(|widget| widget.kind != WidgetKind::Text)
    };
    let had_data = has_data(&dashboard);
    dashboard
        .widgets
        .retain_mut(|widget| narrow_widget(widget, visible));
    if had_data && !has_data(&dashboard) {
        return None;
    }
    let formulas = dashboard.widgets.iter().flat_map(Widget::formulas);
    let used = BTreeSet::from_iter(formulas.flat_map(|formula| names_in(formula)));
    dashboard.constants.retain(|name, _| used.contains(name));
    Some(dashboard)
}

/// Removes what concerns other things. Returns whether the widget has anything left to show.
fn narrow_widget(widget: &mut Widget, visible: &VisibleThings) -> bool {
    if widget.queries.is_empty() {
        return narrow_query(&mut widget.query, visible);
    }
    // Each query gets its own selection, because what it inherits may name other things.
    let mut hidden = BTreeSet::new();
    for (name, query) in &mut widget.queries {
        let effective = query.inheriting(&widget.query);
        query.things = effective.things;
        query.labels = effective.labels;
        query.except = effective.except;
        if !narrow_query(query, visible) {
            hidden.insert(name.clone());
        }
    }
    widget.query.things.clear();
    widget.query.labels.clear();
    widget.query.except.clear();
    widget.queries.retain(|name, _| !hidden.contains(name));
    let has_value = |formula: &String| !names_in(formula).iter().any(|name| hidden.contains(name));
    widget.formulas().any(has_value)
}

/// Removes the names of other things. Returns `false` if the query selects only other things.
fn narrow_query(query: &mut WidgetQuery, visible: &VisibleThings) -> bool {
    let Some(names) = visible.narrow(&query.things, &query.labels) else {
        return false;
    };
    query.things = names;
    query.except.retain(|name| visible.contains(name));
    true
}

/// The queries and constants that a formula uses.
fn names_in(formula: &str) -> Vec<String> {
    let parsed = formula.parse::<Expression>();
    parsed.map_or(Vec::new(), |expression| expression.inputs().to_vec())
}
