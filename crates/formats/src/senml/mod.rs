//! SenML (RFC 8428), as JSON and as CBOR.

mod cbor;
mod name;
mod pack;
mod record;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use series::{InputError, InputLocation, Number, Value};

pub use self::record::Measure;
use self::{
    pack::{Labels, json_records},
    record::Record,
};
use crate::{BodyError, Entry, ParsedEntries, entry::TimeHint, limits};

/// A pack is decoded all at once, which takes many times its size in memory.
const MAX_PACK_BYTES: usize = 2 << 20;
const VERSION: i128 = 10;
const BASE_LABELS: [&str; 6] = ["bn", "bt", "bu", "bv", "bs", "bver"];

/// Parses a pack into one result for each value. With `many_things`, the base name is the thing and
/// the rest of the name is the field.
pub fn parse(
    body: &[u8],
    is_cbor: bool,
    many_things: bool,
    now: Timestamp,
) -> Result<Vec<Result<Measure, InputError>>, BodyError> {
    if body.len() > MAX_PACK_BYTES {
        return Err(BodyError::TooLarge(
            "a SenML pack has at most 2 MiB; send several packs".into(),
        ));
    }
    let records = if is_cbor {
        cbor::records(body)?
    } else {
        json_records(&crate::decode(body)?)?
    };
    let mut base = Labels::new();
    let mut version = None;
    let mut measures = Vec::new();
    let mut name_bytes = 0;
    for (index, mut record) in records.into_iter().enumerate() {
        take_base_fields(&mut record, &mut base, &mut version)
            .map_err(|error| BodyError::Unclear(error.at(InputLocation::Index(index))))?;
        match (Record {
            base: &base,
            own: &record,
        })
        .resolve(index, many_things, now)
        {
            Ok(resolved) => {
                let names = resolved.iter().flat_map(|measure| {
                    [
                        Some(&measure.field),
                        measure.thing.as_ref(),
                        measure.unit.as_ref(),
                    ]
                });
                name_bytes += names.flatten().map(String::len).sum::<usize>();
                measures.extend(resolved.into_iter().map(Ok));
            }
            Err(error) => measures.push(Err(error.at(InputLocation::Index(index)))),
        }
        if name_bytes > limits::MAX_TOTAL_NAME_BYTES {
            return Err(BodyError::TooLarge(
                "with the base names and units applied, the names and units take over 32 \
                 MiB; send fewer records"
                    .into(),
            ));
        }
    }
    // Check the count now, before the caller looks up each thing in the database.
    check_reading_count(
        BTreeSet::from_iter(
            measures
                .iter()
                .flatten()
                .map(|measure| (measure.at, &measure.thing)),
        )
        .len(),
    )?;
    Ok(measures)
}

/// Moves the base fields of `record` into `base`. Fails if the record makes the whole pack
/// unusable.
fn take_base_fields(
    record: &mut Labels,
    base: &mut Labels,
    pack_version: &mut Option<i128>,
) -> Result<(), InputError> {
    if let Some(label) = record.keys().find(|label| label.ends_with('_')) {
        return Err(InputError::for_field(
            label,
            "this label is not supported, and a label that ends in `_` must be understood",
        ));
    }
    base.extend(record.extract_if(.., |label, _| BASE_LABELS.contains(&label.as_str())));
    match base
        .get("bver")
        .unwrap_or(&Value::Number(Number::Int(VERSION)))
    {
        Value::Number(Number::Int(version @ ..=VERSION))
            if *pack_version.get_or_insert(*version) == *version =>
        {
            Ok(())
        }
        _ => Err(InputError::for_field(
            "bver",
            "all records of a pack must have the same version, which is at most 10",
        )),
    }
}

fn check_reading_count(count: usize) -> Result<(), BodyError> {
    if count > limits::MAX_READINGS {
        return Err(BodyError::TooLarge(format!(
            "a request has at most {} readings; send several requests",
            limits::MAX_READINGS
        )));
    }
    Ok(())
}

/// Joins the measures that have the same thing and time into one reading. A repeated field starts a
/// new reading.
pub fn readings(measures: Vec<Result<Measure, InputError>>) -> Result<ParsedEntries, BodyError> {
    let mut parsed = ParsedEntries::new();
    let mut latest_entries = BTreeMap::new();
    for measure in measures {
        let Measure {
            index,
            thing,
            field,
            at,
            has_time,
            value,
            ..
        } = match measure {
            Ok(measure) => measure,
            Err(error) => {
                parsed.push(Err(error));
                continue;
            }
        };
        match latest_entries
            .get(&(thing.clone(), at))
            .and_then(|position: &usize| parsed[*position].as_mut().ok())
        {
            Some(entry) if !entry.fields.contains_key(&field) => {
                drop(entry.fields.insert(field, value))
            }
            _ => {
                latest_entries.insert((thing.clone(), at), parsed.len());
                parsed.push(Ok(Entry {
                    place: InputLocation::Index(index),
                    thing,
                    at: has_time.then_some(at),
                    time_hint: TimeHint::None,
                    fields: [(field, value)].into(),
                }));
            }
        }
    }
    check_reading_count(parsed.len()).map(|()| parsed)
}
