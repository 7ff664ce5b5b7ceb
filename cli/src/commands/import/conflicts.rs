//! Finds the values of a file that differ from an earlier value of the same thing, field and instant.
//!
//! The earlier value is in the file, or is already stored. Stored values are numbered first, as if they stood above the
//! file's first row.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use anyhow::{Context, Result, anyhow};
use formats::{conflict::Conflict, file::ReadingsFile, json, row::NameInterner};
use jiff::Timestamp;
use series::{Fields, InputLocation, Value};
use store::Name;

use super::{
    check::{CheckedRow, TEMP_FILE_FULL, each_row},
    repeats::{RepeatFinder, Repeats},
    target::Target,
};
use crate::client::{status_of, with_query};

/// The first and the last instant that the file has for each thing.
pub type Spans = BTreeMap<Name, (Timestamp, Timestamp)>;

#[derive(Default)]
pub struct Conflicts {
    differing: Repeats,
    stored_values: usize,
    /// Whether the token may not read what is stored, so that nothing was compared with it.
    pub is_read_denied: bool,
}

impl Conflicts {
    /// Compares with the stored values of `fields` within `spans`. The file is read only if it can have a conflict.
    pub fn find(
        readings: &ReadingsFile,
        target: &mut Target,
        spans: &Spans,
        fields: &HashSet<&str>,
        has_repeated_times: bool,
    ) -> Result<Self> {
        let mut finder = RepeatFinder::default();
        let mut things = NameInterner::default();
        let mut names = NameInterner::default();
        let mut conflicts = Self::default();
        for (thing, span) in spans {
            let thing_id = things.id(thing);
            let may_read = each_stored(target, thing, *span, |at, stored| {
                for (name, value) in stored
                    .iter()
                    .filter(|(name, _)| fields.contains(name.as_str()))
                {
                    finder
                        .add_value(
                            (thing_id, names.id(name)),
                            at,
                            InputLocation::Line(0),
                            digest(value),
                        )
                        .context(TEMP_FILE_FULL)?;
                    conflicts.stored_values += 1;
                }
                Ok(())
            })?;
            if !may_read {
                conflicts.is_read_denied = true;
                break;
            }
        }
        if conflicts.stored_values == 0 && !has_repeated_times {
            return Ok(conflicts);
        }
        each_row(readings, target, |seen| {
            let CheckedRow::Reading(_, row, thing) = seen else {
                return Ok(());
            };
            let thing_id = things.id(thing);
            for (name, value) in &row.fields {
                let series = (thing_id, names.id(&row.names[*name]));
                finder
                    .add_value(series, row.at, row.place, digest(value))
                    .context(TEMP_FILE_FULL)?;
            }
            Ok(())
        })?;
        conflicts.differing = finder.finish()?;
        Ok(conflicts)
    }

    pub fn count(&self) -> usize {
        self.differing.count
    }

    /// Values are numbered from 0 across all rows that can be stored.
    pub fn has(&self, value_number: usize) -> bool {
        self.differing.has(self.stored_values + value_number)
    }

    /// Reads the rows of the first conflict again.
    pub fn example(
        &self,
        readings: &ReadingsFile,
        target: &mut Target,
    ) -> Result<Option<Conflict>> {
        let Some((later_number, earlier_number)) = self.differing.first_pair else {
            return Ok(None);
        };
        let mut earlier = None;
        let mut later = None;
        let mut next_number = self.stored_values;
        each_row(readings, target, |seen| {
            let CheckedRow::Reading(_, row, thing) = seen else {
                return Ok(());
            };
            let numbers = next_number..next_number + row.fields.len();
            next_number = numbers.end;
            if numbers.contains(&earlier_number) {
                earlier = Some(row.to_entry());
            }
            if numbers.contains(&later_number) {
                later = Some((row.to_entry(), row.at, thing.clone()));
            }
            Ok(())
        })?;
        let (later, at, thing) =
            later.context("the readings changed while they were being compared; try again")?;
        let mut conflict = Conflict {
            at,
            earlier_place: None,
            earlier: Fields::new(),
            later_place: later.place,
            later: later.fields,
        };
        match earlier {
            Some(entry) => {
                conflict.earlier_place = Some(entry.place);
                conflict.earlier = entry.fields;
            }
            None => {
                each_stored(target, &thing, (at, at), |_, stored| {
                    conflict.earlier = stored;
                    Ok(())
                })?;
            }
        }
        Ok(Some(conflict))
    }
}

fn digest(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    serde_json::to_vec(value)
        .unwrap_or_default()
        .hash(&mut hasher);
    hasher.finish()
}

/// Visits a thing's stored readings from the first to the last instant. Returns false if the token may not read them.
fn each_stored(
    target: &Target,
    thing: &Name,
    (first, last): (Timestamp, Timestamp),
    mut visit: impl FnMut(Timestamp, Fields) -> Result<()>,
) -> Result<bool> {
    let Some((client, domain)) = target.server else {
        return Ok(true);
    };
    let end = last.checked_add(jiff::SignedDuration::from_nanos(1))?;
    let query = [
        ("from", first.to_string()),
        ("to", end.to_string()),
        ("format", "ndjson".into()),
        ("limit", "10000".into()),
    ];
    let path = format!("/v1/domains/{domain}/things/{thing}/metrics");
    let read = client.lines(
        &with_query(&path, query.map(|(name, value)| (name, Some(value)))),
        |line| {
            let mut at = None;
            let mut fields = Fields::new();
            for (name, value) in json::members(line)? {
                if name == "timestamp" {
                    at = Some(client.parse::<&str>(value.get())?.parse::<Timestamp>()?);
                } else {
                    fields.insert(
                        name,
                        json::parse_exact(value).map_err(|flaw| anyhow!("{flaw}"))?,
                    );
                }
            }
            visit(
                at.with_context(|| client.unexpected_reply_message())?,
                fields,
            )?;
            Ok(true)
        },
    );
    match read {
        Ok(()) => Ok(true),
        Err(error) if status_of(&error) == Some(404) => Ok(true),
        Err(error) if status_of(&error) == Some(403) => Ok(false),
        Err(error) => {
            Err(error
                .context("the stored readings cannot be compared; --duplicates last skips that"))
        }
    }
}
