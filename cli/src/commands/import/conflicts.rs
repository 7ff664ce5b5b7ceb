//! Finds conflicts: values in a file that differ from an earlier value of the same thing, field
//! and instant.
//!
//! The earlier value is either in the file or already stored. The stored values are numbered first,
//! as if they came before the file's first row.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    ops::ControlFlow,
};

use anyhow::{Context, Result, anyhow};
use formats::{conflict::Conflict, file::ReadingsFile, json, row::NameInterner};
use jiff::{SignedDuration, Timestamp};
use series::{Fields, InputLocation, Value};
use store::Name;

use super::{
    contents::TimeSpan,
    repeats::{RepeatFinder, Repeats, SeriesKey},
    rows::{CheckedRow, ValidRow, each_row},
    target::{Server, Target},
};
use crate::client::{Client, paths, status_of, with_query};

/// The time span of each thing's rows in the file.
pub type SpansByThing = BTreeMap<Name, TimeSpan>;

/// A stored value has no location in the file. This placeholder is never shown.
const STORED_LOCATION: InputLocation = InputLocation::Line(0);

/// The conflicting values of a file.
#[derive(Default)]
pub struct Conflicts {
    differing: Repeats,
    /// How many stored values are numbered before the file's values.
    stored_values: usize,
    /// Whether the token may not read the stored readings, so that the file was compared only with
    /// itself.
    pub is_read_denied: bool,
}

impl Conflicts {
    /// Compares the file's values with each other, and with the stored values of `fields` within
    /// `spans`. The file is read only if a conflict is possible.
    pub fn find(
        file: &ReadingsFile,
        target: &mut Target,
        spans: &SpansByThing,
        fields: &HashSet<&str>,
        has_repeated_times: bool,
    ) -> Result<Self> {
        let mut finder = RepeatFinder::default();
        let mut thing_ids = NameInterner::default();
        let mut field_ids = NameInterner::default();
        let mut conflicts = Self::default();
        for (thing, span) in spans {
            let thing_id = thing_ids.id(thing);
            let access = each_stored_reading(target, thing, *span, |at, stored| {
                for (field, value) in stored.iter() {
                    if fields.contains(field.as_str()) {
                        let series = SeriesKey {
                            thing: thing_id,
                            key: field_ids.id(field),
                        };
                        finder.add_value(series, at, STORED_LOCATION, hash(value))?;
                        conflicts.stored_values += 1;
                    }
                }
                Ok(())
            })?;
            if access == ReadAccess::Denied {
                conflicts.is_read_denied = true;
                break;
            }
        }
        if conflicts.stored_values == 0 && !has_repeated_times {
            return Ok(conflicts);
        }

        each_row(file, target, |checked_row| {
            let CheckedRow::Valid(ValidRow { row, thing, .. }) = checked_row else {
                return Ok(());
            };
            let thing_id = thing_ids.id(thing);
            for (name_id, value) in &row.fields {
                let series = SeriesKey {
                    thing: thing_id,
                    key: field_ids.id(&row.names[*name_id]),
                };
                finder.add_value(series, row.at, row.place, hash(value))?;
            }
            Ok(())
        })?;
        conflicts.differing = finder.finish()?;
        Ok(conflicts)
    }

    pub fn count(&self) -> usize {
        self.differing.count
    }

    /// Whether a value is a conflict. Its number comes from [`ValidRow::value_numbers`].
    pub fn contains(&self, value_number: usize) -> bool {
        self.differing.contains(self.stored_values + value_number)
    }

    /// The two readings of the first conflict. Only hashes of their values were kept, so this reads
    /// the file again, and if necessary the stored reading.
    pub fn first(&self, file: &ReadingsFile, target: &mut Target) -> Result<Option<Conflict>> {
        let Some((later_number, earlier_number)) = self.differing.first_pair else {
            return Ok(None);
        };
        let mut earlier_in_file = None;
        let mut found = None;
        each_row(file, target, |checked_row| {
            let CheckedRow::Valid(valid) = checked_row else {
                return Ok(());
            };
            let row_has = |number: usize| {
                let number_in_file = number.checked_sub(self.stored_values);
                number_in_file.is_some_and(|number| valid.value_numbers().contains(&number))
            };
            if row_has(earlier_number) {
                earlier_in_file = Some(valid.row.to_entry());
            }
            if row_has(later_number) {
                let later = valid.row.to_entry();
                let conflict = Conflict {
                    at: valid.row.at,
                    earlier_place: None,
                    earlier: Fields::new(),
                    later_place: later.place,
                    later: later.fields,
                };
                found = Some((conflict, valid.thing.clone()));
            }
            Ok(())
        })?;

        let (mut conflict, thing) =
            found.context("the readings changed while they were being compared; try again")?;
        if let Some(earlier) = earlier_in_file {
            conflict.earlier_place = Some(earlier.place);
            conflict.earlier = earlier.fields;
        } else {
            each_stored_reading(target, &thing, TimeSpan::of(conflict.at), |_, stored| {
                conflict.earlier = stored;
                Ok(())
            })?;
        }
        Ok(Some(conflict))
    }
}

fn hash(value: &Value) -> u64 {
    let json = serde_json::to_vec(value).unwrap_or_default();
    let mut hasher = DefaultHasher::new();
    json.hash(&mut hasher);
    hasher.finish()
}

/// Whether the token may read a thing's readings.
#[derive(PartialEq)]
enum ReadAccess {
    Allowed,
    Denied,
}

/// Passes each of a thing's stored readings within `span` to `visit`. There are none if the import
/// has no server, or if the thing does not exist yet.
fn each_stored_reading(
    target: &Target,
    thing: &Name,
    span: TimeSpan,
    mut visit: impl FnMut(Timestamp, Fields) -> Result<()>,
) -> Result<ReadAccess> {
    let Some(Server { client, domain }) = target.server else {
        return Ok(ReadAccess::Allowed);
    };
    let exclusive_end = span.last.checked_add(SignedDuration::from_nanos(1))?;
    let parameters = [
        ("from", Some(span.first.to_string())),
        ("to", Some(exclusive_end.to_string())),
        ("raw", Some("true".into())),
        ("format", Some("ndjson".into())),
        ("limit", Some("10000".into())),
    ];
    let path = with_query(&paths::metrics(domain, Some(thing)), parameters);
    let result = client.each_line(&path, |line| {
        let (at, fields) = parse_reading(client, line)?;
        visit(at, fields)?;
        Ok(ControlFlow::Continue(()))
    });
    let Err(error) = result else {
        return Ok(ReadAccess::Allowed);
    };
    match status_of(&error) {
        Some(404) => Ok(ReadAccess::Allowed),
        Some(403) => Ok(ReadAccess::Denied),
        _ => {
            let advice = "the stored readings cannot be compared; --duplicates last skips that";
            Err(error.context(advice))
        }
    }
}

fn parse_reading(client: &Client, line: &str) -> Result<(Timestamp, Fields)> {
    let mut at = None;
    let mut fields = Fields::new();
    for (name, value) in json::members(line)? {
        if name == "timestamp" {
            let text: &str = client.parse(value.get())?;
            at = Some(text.parse::<Timestamp>()?);
        } else {
            let value = json::parse_exact(value).map_err(|error| anyhow!("{error}"))?;
            fields.insert(name, value);
        }
    }
    let at = at.with_context(|| client.unexpected_reply_message())?;
    Ok((at, fields))
}
