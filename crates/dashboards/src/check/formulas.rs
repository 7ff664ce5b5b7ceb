//! Checks a widget's named queries, and the formulas that combine them.

use std::collections::BTreeMap;

use fields::Expression;
use series::{is_field_name, quote};
use store::{Error, Result};

use super::{
    place::{MAX_TITLE_CHARS, check_count, check_number_format, check_text, within},
    properties::set_in,
};
use crate::{Column, Widget, WidgetQuery, dashboard::Constant};

const MAX_QUERIES: usize = 8;
const MAX_COLUMNS: usize = 12;
const MAX_NAME_CHARS: usize = 64;

type Constants = BTreeMap<String, Vec<Constant>>;

pub fn check(widget: &Widget, constants: &Constants) -> Result<()> {
    check_count("queries", widget.queries.len(), MAX_QUERIES)?;
    check_count("columns", widget.columns.len(), MAX_COLUMNS)?;
    if widget.formula.is_some() && !widget.columns.is_empty() {
        let detail = "a table has either `formula` or `columns`";
        return Err(Error::invalid("formula", detail));
    }
    if !widget.queries.is_empty() && widget.formulas().next().is_none() {
        let detail = "this is required with `queries`, as in `main - flats`";
        return Err(Error::invalid("formula", detail));
    }
    for (name, query) in &widget.queries {
        check_name("queries", name)?;
        if constants.contains_key(name) {
            let detail = format!("{} is also the name of a constant", quote(name));
            return Err(Error::invalid("queries", detail));
        }
        check_named_query(name, query, &widget.query)?;
    }
    check_alignment(widget)?;
    if let Some(formula) = &widget.formula {
        check_formula(formula, widget, constants)?;
    }
    for (index, column) in widget.columns.iter().enumerate() {
        let place = format!("columns[{index}]");
        within(&place, check_column(column, widget, constants))?;
    }
    Ok(())
}

/// Refuses a name of a query or a constant that a formula could not use.
pub fn check_name(property: &str, name: &str) -> Result<()> {
    if is_field_name(name) && name.chars().count() <= MAX_NAME_CHARS {
        return Ok(());
    }
    let detail = format!(
        "a formula cannot use the name {}; choose a word of up to {MAX_NAME_CHARS} characters, other than `thing` or `timestamp`",
        quote(name)
    );
    Err(Error::invalid(property, detail))
}

fn check_named_query(name: &str, query: &WidgetQuery, shared: &WidgetQuery) -> Result<()> {
    let result = check_one_figure(&query.inheriting(shared));
    // The error is in the widget's own property if the query only inherits it.
    if let Err(Error::Invalid(errors)) = &result
        && let Some(property) = errors.first().and_then(|error| error.field.as_ref())
        && set_in(shared).contains(property)
        && !set_in(query).contains(property)
    {
        return result;
    }
    within(&format!("queries.{name}"), result)
}

/// A query of a formula must give one number for each bucket and group.
fn check_one_figure(query: &WidgetQuery) -> Result<()> {
    for (property, rank) in [("top", query.top), ("bottom", query.bottom)] {
        if rank.is_some() {
            let detail = "the queries of a formula cannot be ranked";
            return Err(Error::invalid(property, detail));
        }
    }
    query.check()?;
    if query.fields.len() != 1 {
        let detail = "a query of a formula has exactly one field";
        return Err(Error::invalid("fields", detail));
    }
    if query.functions()?.len() != 1 {
        let detail = "a query of a formula has exactly one function";
        return Err(Error::invalid("fn", detail));
    }
    Ok(())
}

/// A formula pairs its queries' results by bucket and group, so these must be the same in each. A
/// query without groups joins every group.
fn check_alignment(widget: &Widget) -> Result<()> {
    let queries = Vec::from_iter(widget.queries.keys().zip(widget.effective_queries()));
    for (index, (name, query)) in queries.iter().enumerate() {
        for (other_name, other) in &queries[..index] {
            let are_grouped = query.by.is_some() && other.by.is_some();
            let differences = [
                ("every", query.every != other.every),
                ("offset", query.offset != other.offset),
                ("by", are_grouped && query.by != other.by),
            ];
            if let Some((property, _)) = differences.iter().find(|(_, differs)| *differs) {
                let detail = format!(
                    "this differs from that of the query {}; set `{property}` once, on the widget",
                    quote(other_name)
                );
                return Err(Error::invalid(
                    &format!("queries.{name}.{property}"),
                    detail,
                ));
            }
        }
    }
    Ok(())
}

fn check_column(column: &Column, widget: &Widget, constants: &Constants) -> Result<()> {
    check_text("title", Some(&column.title), MAX_TITLE_CHARS)?;
    check_number_format(column.unit.as_deref(), column.decimals)?;
    check_formula(&column.formula, widget, constants)
}

fn check_formula(formula: &str, widget: &Widget, constants: &Constants) -> Result<()> {
    let refusal = |detail: String| Error::invalid("formula", detail);
    let expression = formula.parse::<Expression>();
    let expression = expression.map_err(|error| refusal(error.to_string()))?;
    if expression.attributes().next().is_some() {
        return Err(refusal(
            "a formula cannot use a thing's attributes; use a computed field, or a constant".into(),
        ));
    }
    let is_query = |name: &String| widget.queries.contains_key(name);
    let mut names = expression.inputs().iter();
    if let Some(unknown) = names.find(|name| !is_query(name) && !constants.contains_key(*name)) {
        let known = widget.queries.keys().chain(constants.keys());
        let advice = match Vec::from_iter(known.map(|name| quote(name))).join(", ") {
            known if known.is_empty() => "define it in `queries` or in `constants`".to_owned(),
            known => format!("choose from {known}"),
        };
        return Err(refusal(format!(
            "{} is neither a query of this widget nor a constant; {advice}",
            quote(unknown)
        )));
    }
    if !expression.inputs().iter().any(is_query) {
        return Err(refusal(
            "a formula must use at least one of the widget's `queries`".into(),
        ));
    }
    Ok(())
}
