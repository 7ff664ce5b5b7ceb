//! Prevents an aggregate from combining or ranking values of different units.

use std::collections::BTreeMap;

use series::quote;
use shared::metrics::ThingReadings;
use store::{Error, Result};

use super::query::AggregateQuery;

/// Fails if two of the things, with their profiles, give one of the query's fields different units,
/// and a function depends on the unit. The error blames `parameter`, and explains the `consequence`.
pub(super) fn check_units(
    things: &[&ThingReadings],
    query: &AggregateQuery,
    parameter: &str,
    consequence: &str,
) -> Result<()> {
    let mut functions = query.functions.iter();
    if things.len() < 2 || !functions.any(|function| function.depends_on_unit()) {
        return Ok(());
    }
    let mut first_seen = BTreeMap::new();
    for readings in things {
        let thing = &readings.thing().thing;
        for (field, unit) in readings.units() {
            if unit.is_empty() || !query.fields.matches(field) {
                continue;
            }
            let (other_thing, other_unit) = *first_seen.entry(field).or_insert((thing, unit));
            if other_unit != unit {
                let detail = format!(
                    "{} is in {} on `{other_thing}` and in {} on `{thing}`, so {consequence} select things \
                     of one unit with `things` or `label`",
                    quote(field),
                    quote(other_unit),
                    quote(unit),
                );
                return Err(Error::invalid(parameter, detail));
            }
        }
    }
    Ok(())
}
