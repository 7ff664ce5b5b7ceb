//! Restores readings. Retention applies, but the domain's other rules for new readings do not.

use std::{cmp::Reverse, collections::BTreeMap};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use series::{
    Day, Fields, InputError, InputErrorCode, InputLocation, Range, Reading, is_field_name,
};
use shared::{
    access::{Access, Admin, WriteReadings},
    metrics::{self, MAX_ROW_BYTES, RowMode, ThingAccess},
};
use store::{
    Error, Item, Name, Result,
    attribute::from_value,
    number,
    schema::{EXPIRES, Table},
    time_key::sort_key,
};
use telemetry::{
    RowBatch,
    digest::Digests,
    foreign::{RawRow, put_raw_rows},
};

use crate::{
    RestoreOutcome,
    domain::require_restoring,
    json::{self, Members},
};

const MAX_CONCURRENT_THINGS: usize = 8;

/// A reading from a backup, with the name of its thing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedReading {
    thing: Name,
    /// The reading as a range query returns it: `timestamp` and the fields.
    reading: Box<RawValue>,
}

/// One thing's readings, keyed by time. Each has its index in the request, for error reports.
type Rows = BTreeMap<Timestamp, (usize, Fields)>;

/// Stores the readings, and replaces any row with the same thing and time. This is idempotent.
pub async fn restore_readings(
    access: &Access<WriteReadings>,
    readings: &[SavedReading],
) -> Result<RestoreOutcome> {
    access.stop_tracking_refusal();
    require_restoring(access).await?;
    let mut outcome = RestoreOutcome::default();
    let mut by_thing = BTreeMap::<&Name, Rows>::new();
    for (index, saved) in readings.iter().enumerate() {
        match parse_reading(&saved.reading) {
            Ok(Reading { at, fields }) => {
                let rows = by_thing.entry(&saved.thing).or_default();
                let (_, row) = rows.entry(at).or_insert((index, Fields::new()));
                row.extend(fields);
            }
            Err(error) => outcome.record_refusal(index, error)?,
        }
    }
    let work: Vec<_> = by_thing
        .into_iter()
        .map(|(thing, rows)| Box::pin(restore_rows(access, thing, rows)))
        .collect();
    let results: Vec<_> = stream::iter(work)
        .buffer_unordered(MAX_CONCURRENT_THINGS)
        .collect()
        .await;
    for errors in results {
        outcome.errors.extend(errors?);
    }
    outcome.errors.sort_by_key(|error| error.location);
    Ok(outcome)
}

fn parse_reading(raw: &RawValue) -> Result<Reading> {
    let mut members: Members = json::parse_part(raw, "reading")?;
    let time = members
        .remove("timestamp")
        .ok_or_else(|| Error::invalid("timestamp", "the reading has no time"))?;
    let at = json::parse_part(time, "timestamp")?;
    if !Range::ALL.contains(at) {
        return Err(Error::invalid("timestamp", "no reading can have this time"));
    }
    let mut fields = Fields::new();
    for (name, raw) in members {
        if !is_field_name(&name) {
            return Err(Error::invalid(&name, "no field can have this name"));
        }
        let value = json::parse_exact(raw, &name)?;
        fields.insert(name, value);
    }
    Ok(Reading { at, fields })
}

/// Stores one thing's rows and invalidates the digests of their days. Returns an error for each
/// refused row.
async fn restore_rows(
    access: &Access<WriteReadings>,
    thing: &Name,
    rows: Rows,
) -> Result<Vec<InputError>> {
    let thing_access = match metrics::live_thing_access(access, thing).await {
        Err(Error::NotFound(_)) => {
            let error = InputError::for_field("thing", format!("there is no thing `{thing}`"))
                .with_code(InputErrorCode::UnknownThing);
            return Ok(rows
                .values()
                .map(|(index, _)| error.clone().at(InputLocation::Index(*index)))
                .collect());
        }
        other => other?,
    };
    let readings = thing_access.readings_unchecked();
    let days = rows
        .keys()
        .filter(|at| readings.retained_range().contains(**at))
        .map(|at| Day::of(*at))
        .collect();
    let written = write_rows(&thing_access, rows).await;
    // Invalidate after writing, and also after a failed write, which may have stored some rows.
    let invalidated = Digests::unchecked(readings).invalidate_days(&days).await;
    let errors = written?;
    invalidated?;
    Ok(errors)
}

async fn write_rows(
    thing_access: &ThingAccess<WriteReadings>,
    rows: Rows,
) -> Result<Vec<InputError>> {
    let mut outcome = RestoreOutcome::default();
    let mut ordinary = Vec::new();
    for (at, (index, fields)) in rows {
        let reading = Reading { at, fields };
        let now = thing_access.readings_unchecked().now();
        if let Some(detail) = thing_access.retention().rejection_reason(at, now) {
            let error =
                InputError::for_field("timestamp", detail).with_code(InputErrorCode::PastRetention);
            outcome.errors.push(error.at(InputLocation::Index(index)));
        } else if reading.stored_size() > MAX_ROW_BYTES {
            write_large_row(thing_access, reading)
                .await
                .or_else(|error| outcome.record_refusal(index, error))?;
        } else {
            ordinary.push(reading);
        }
    }
    replace_rows(thing_access, Vec::from_iter(&ordinary)).await?;
    Ok(outcome.errors)
}

async fn replace_rows(
    thing_access: &ThingAccess<WriteReadings>,
    readings: Vec<&Reading>,
) -> Result<()> {
    let batch = RowBatch {
        thing: thing_access,
        readings,
        skew: None,
    };
    Box::pin(telemetry::write_rows(vec![batch], RowMode::Replace)).await
}

/// Stores a reading that is larger than a new reading may be.
///
/// Merges can fill a row up to DynamoDB's limit of 400 KB. Such a row no longer fits if it is
/// restored under a longer domain name, and is then split into two rows.
async fn write_large_row(
    thing_access: &ThingAccess<WriteReadings>,
    reading: Reading,
) -> Result<()> {
    match replace_rows(thing_access, vec![&reading]).await {
        // DynamoDB has refused the row, so split it.
        Err(Error::Invalid(_)) => {}
        other => return other,
    }
    match write_as_two_rows(thing_access, reading).await {
        Err(Error::Invalid(_)) => Err(Error::TooLarge(
            "the reading does not fit two rows of DynamoDB's 400 KB".into(),
        )),
        other => other,
    }
}

/// Stores half of the fields under the usual sort key, which ends in `Z`, and the other half under
/// the same time written with `+00:00`. Every read merges rows that have the same time.
async fn write_as_two_rows(
    thing_access: &ThingAccess<WriteReadings>,
    reading: Reading,
) -> Result<()> {
    let readings = thing_access.readings_unchecked();
    let store = readings.store();
    let at = reading.at;
    let [first_half, second_half] = halve(reading.fields);

    let mut second_row: Item = second_half
        .iter()
        .map(|(name, value)| (name.clone(), from_value(value)))
        .collect();
    let second_sort_key = sort_key(at).replace('Z', "+00:00");
    second_row.extend(readings.key().row_key(&second_sort_key).to_item());
    if let Some(expiry) = readings.retention().ttl(at, readings.now()) {
        second_row.insert(EXPIRES.to_owned(), number(expiry));
    }
    store.put_batch(Table::Metrics, vec![second_row]).await?;

    let first_row = Reading {
        at,
        fields: first_half,
    };
    thing_access.replace(store, &[&first_row], None).await
}

/// Splits the fields into two parts of about the same stored size.
fn halve(fields: Fields) -> [Fields; 2] {
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_cached_key(|(name, value)| Reverse(name.len() + value.stored_size()));
    let mut parts = [Fields::new(), Fields::new()];
    let mut sizes = [0, 0];
    for (name, value) in fields {
        let smaller = usize::from(sizes[1] <= sizes[0]);
        sizes[smaller] += name.len() + value.stored_size();
        parts[smaller].insert(name, value);
    }
    parts
}

/// Restores rows whose keys another tool wrote, exactly as they were stored. This is idempotent.
pub async fn restore_raw_rows(
    access: &Access<Admin>,
    thing: &Name,
    rows: Vec<RawRow>,
) -> Result<()> {
    require_restoring(access).await?;
    put_raw_rows(access, thing, rows).await
}
