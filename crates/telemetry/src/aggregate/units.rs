//! Prevents an aggregate from combining values of different units.

use std::collections::BTreeMap;

use series::quote;
use shared::metrics::ThingReadings;
use store::{Error, Result};

use crate::FieldFilter;

/// Fails if two of the things give a selected field different units.
pub(super) fn check_units(things: &[&ThingReadings], fields: &FieldFilter) -> Result<()> {
    let mut first_seen = BTreeMap::new();
    for readings in things {
        let thing = readings.thing();
        for (field, unit) in readings
            .units()
            .iter()
            .filter(|(field, unit)| fields.matches(field) && !unit.is_empty())
        {
            let (other_thing, other_unit) =
                *first_seen.entry(field).or_insert((&thing.thing, unit));
            if other_unit != unit {
                let detail = format!(
                    "{} is in {} on `{other_thing}` and in {} on `{}`, so one figure cannot cover both; \
                     use `by=thing`, or select things of one unit with `things` or `label`",
                    quote(field),
                    quote(other_unit),
                    quote(unit),
                    thing.thing
                );
                return Err(Error::invalid("by", detail));
            }
        }
    }
    Ok(())
}
