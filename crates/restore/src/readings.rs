//! Restores readings. Of a domain's rules for new readings, only its retention holds.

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

const THINGS_IN_FLIGHT: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedReading {
    thing: Name,
    /// As a range shows it: `timestamp` and the fields.
    reading: Box<RawValue>,
}

/// One thing's readings by time, each with its index in the request.
type Rows = BTreeMap<Timestamp, (usize, Fields)>;

/// Harmless to repeat.
pub async fn restore_readings(
    access: &Access<WriteReadings>,
    readings: &[SavedReading],
) -> Result<RestoreOutcome> {
    access.stop_tracking_refusal();
    require_restoring(access).await?;
    let mut outcome = RestoreOutcome::default();
    let mut by_thing = BTreeMap::<&Name, Rows>::new();
    for (index, saved) in readings.iter().enumerate() {
        match parse(&saved.reading) {
            Ok(Reading { at, fields }) => {
                let (_, row) = by_thing
                    .entry(&saved.thing)
                    .or_default()
                    .entry(at)
                    .or_insert((index, Fields::new()));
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
        .buffer_unordered(THINGS_IN_FLIGHT)
        .collect()
        .await;
    for errors in results {
        outcome.errors.extend(errors?);
    }
    outcome.errors.sort_by_key(|flaw| flaw.location);
    Ok(outcome)
}

fn parse(raw: &RawValue) -> Result<Reading> {
    let mut members: Members = json::read(raw, "reading")?;
    let time = members
        .remove("timestamp")
        .ok_or_else(|| Error::invalid("timestamp", "the reading has no time"))?;
    let at = json::read(time, "timestamp")?;
    if !Range::ALL.contains(at) {
        return Err(Error::invalid("timestamp", "no reading can have this time"));
    }
    let mut fields = Fields::new();
    for (name, raw) in members {
        if !is_field_name(&name) {
            return Err(Error::invalid(&name, "no field can have this name"));
        }
        let value = json::exact(raw, &name)?;
        fields.insert(name, value);
    }
    Ok(Reading { at, fields })
}

/// Returns the refusals.
async fn restore_rows(
    access: &Access<WriteReadings>,
    thing: &Name,
    rows: Rows,
) -> Result<Vec<InputError>> {
    let thing_access = match metrics::live_thing_access(access, thing).await {
        Err(Error::NotFound(_)) => {
            let flaw = InputError::for_field("thing", format!("there is no thing `{thing}`"))
                .with_code(InputErrorCode::UnknownThing);
            return Ok(rows
                .values()
                .map(|(index, _)| flaw.clone().at(InputLocation::Index(*index)))
                .collect());
        }
        other => other?,
    };
    let days = rows
        .keys()
        .filter(|at| {
            thing_access
                .readings_unchecked()
                .retained_range()
                .contains(**at)
        })
        .map(|at| Day::of(*at))
        .collect();
    let written = write_rows(&thing_access, rows).await;
    // After the rows, and after a failure too, since some of them may be there.
    let invalidated = Digests::unchecked(thing_access.readings_unchecked())
        .invalidate_days(&days)
        .await;
    let errors = written?;
    invalidated.map(|()| errors)
}

async fn write_rows(
    thing_access: &ThingAccess<WriteReadings>,
    rows: Rows,
) -> Result<Vec<InputError>> {
    let mut outcome = RestoreOutcome::default();
    let mut ordinary = Vec::new();
    for (at, (index, fields)) in rows {
        let reading = Reading { at, fields };
        if let Some(detail) = thing_access
            .retention()
            .rejection_reason(at, thing_access.readings_unchecked().now())
        {
            let flaw =
                InputError::for_field("timestamp", detail).with_code(InputErrorCode::PastRetention);
            outcome.errors.push(flaw.at(InputLocation::Index(index)));
        } else if reading.stored_size() > MAX_ROW_BYTES {
            write_large_row(thing_access, reading)
                .await
                .or_else(|error| outcome.record_refusal(index, error))?;
        } else {
            ordinary.push(reading);
        }
    }
    replace(thing_access, Vec::from_iter(&ordinary)).await?;
    Ok(outcome.errors)
}

async fn replace(thing_access: &ThingAccess<WriteReadings>, readings: Vec<&Reading>) -> Result<()> {
    Box::pin(telemetry::write_rows(
        vec![RowBatch {
            thing: thing_access,
            readings,
            skew: None,
        }],
        RowMode::Replace,
    ))
    .await
}

/// Merges can fill a row to DynamoDB's 400 KB, and then it does not fit under a longer domain name. Such a reading is
/// stored as two rows, under two spellings of its time, which every read merges.
async fn write_large_row(
    thing_access: &ThingAccess<WriteReadings>,
    reading: Reading,
) -> Result<()> {
    match replace(thing_access, vec![&reading]).await {
        Err(Error::Invalid(_)) => {}
        other => return other,
    }
    let at = reading.at;
    let [first, second] = halve(reading.fields);
    let mut item: Item = second
        .iter()
        .map(|(name, value)| (name.clone(), from_value(value)))
        .collect();
    item.extend(
        thing_access
            .readings_unchecked()
            .key()
            .row_key(&sort_key(at).replace('Z', "+00:00"))
            .to_item(),
    );
    item.extend(
        thing_access
            .readings_unchecked()
            .retention()
            .ttl(at, thing_access.readings_unchecked().now())
            .map(|expiry| (EXPIRES.to_owned(), number(expiry))),
    );
    let written = match thing_access
        .readings_unchecked()
        .store()
        .put_batch(Table::Metrics, vec![item])
        .await
    {
        Ok(()) => {
            thing_access
                .replace(
                    thing_access.readings_unchecked().store(),
                    &[&Reading { at, fields: first }],
                    None,
                )
                .await
        }
        failed => failed,
    };
    written.map_err(|error| match error {
        Error::Invalid(_) => {
            Error::TooLarge("the reading does not fit two rows of DynamoDB's 400 KB".into())
        }
        other => other,
    })
}

/// Two parts of about the same size.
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

/// Restores rows whose keys another tool wrote, exactly as they were stored. Harmless to repeat.
pub async fn restore_raw_rows(
    access: &Access<Admin>,
    thing: &Name,
    rows: Vec<RawRow>,
) -> Result<()> {
    require_restoring(access).await?;
    put_raw_rows(access, thing, rows).await
}
