//! Finds readings in one body that share a thing and a time, but seem to come from different
//! sources.

use std::collections::HashMap;

use series::{Fields, InputError, Number, Value, quote};

use crate::{Entry, ParsedEntries, conflict::may_name_a_source};

/// Finds each reading that would overwrite a value of an earlier reading with the same thing and
/// time, although a key such as `sensor` tells the two apart. With `is_strict`, any differing value
/// counts.
///
/// Returns the error for each such reading, with the reading's index among the successfully parsed
/// readings.
pub fn find_overwrites(parsed: &ParsedEntries, is_strict: bool) -> Vec<(usize, InputError)> {
    let mut previous = HashMap::new();
    let mut refusals = Vec::new();
    for (index, entry) in parsed.iter().flatten().enumerate() {
        let Entry {
            at: Some(at),
            thing,
            ..
        } = entry
        else {
            continue;
        };
        let Some(earlier) = previous.insert((thing, at), entry) else {
            continue;
        };
        let differing = differing_fields(&earlier.fields, &entry.fields);
        let is_naming = |name: &&str| {
            may_name_a_source(name)
                && matches!(
                    entry.fields[*name],
                    Value::Text(_) | Value::Number(Number::Int(_))
                )
        };
        let shares_other_fields = entry
            .fields
            .keys()
            .filter(|name| earlier.fields.contains_key(*name))
            .count()
            > 1;
        let error = match (differing.iter().copied().find(is_naming), differing.first()) {
            (Some(naming), _) if shares_other_fields => InputError::for_field(
                naming,
                format!(
                    "this reading would overwrite the reading at {}, which has the same time. \
                     If {} names the thing, send the readings to the domain's path with it as \
                     `thing_field`. Otherwise, to keep only the later values, give \
                     `duplicates=last`",
                    earlier.place,
                    quote(naming)
                ),
            ),
            (_, Some(name)) if is_strict => {
                InputError::for_field(name, format!("{} has another value at {at}", earlier.place))
            }
            _ => continue,
        };
        refusals.push((index, error));
    }
    refusals
}

fn differing_fields<'a>(earlier: &Fields, later: &'a Fields) -> Vec<&'a str> {
    let differing = later
        .iter()
        .filter(|(name, value)| earlier.get(*name).is_some_and(|other| other != *value));
    differing.map(|(name, _)| name.as_str()).collect()
}
