//! Writes readings. Every format and protocol is parsed first, and then goes through [`write`].
//!
//! The steps, in order, with the module of each:
//!
//! 1. [`request_things`] finds which thing each reading is for, and [`targets`] loads those things.
//! 2. [`times`] works out the times that depend on the other readings of the request.
//! 3. [`check`] checks each reading's time, and groups the valid readings by thing.
//! 4. [`batches`] refuses what a thing does not accept, and merges the rest into one row per instant.
//! 5. [`units`] works out the cost, which is reserved before anything is stored.
//! 6. [`persist`] creates new things, writes the [`rows`], and invalidates the digests of their days.

mod batches;
mod check;
mod merge;
mod metadata;
mod options;
mod persist;
mod replace_log;
mod request_things;
pub(crate) mod resolve_things;
mod rows;
mod sender_name;
mod targets;
mod times;
mod units;

use formats::ParsedEntries;
use series::{InputError, InputLocation};
use shared::access::{Access, WriteReadings};
use store::{Name, Result};

use self::{batches::ThingBatch, request_things::RequestThings};

pub use self::{
    check::arrival_time,
    metadata::MetadataUpdates,
    options::{OverwritePolicy, WriteMode, WriteOptions, WriteOutcome},
    resolve_things::ResolvedThing,
    rows::{RowBatch, write_rows},
};

/// Checks and stores readings. Nothing is stored, and no thing is created, until every reading has
/// been checked.
pub async fn write(
    access: &Access<WriteReadings>,
    parsed: ParsedEntries,
    options: &WriteOptions,
) -> Result<WriteOutcome> {
    let (batches, outcome) = prepare(access, parsed, options, |_| ()).await?;
    let write_units = units::estimate(&batches)?;
    let _reservation = access.reserve_write_units(write_units, batches.len())?;
    let mode = effective_mode(access, options);
    if mode == WriteMode::Replace {
        Box::pin(replace_log::log_replace(access, &batches)).await?;
    }
    persist::store(access, batches, mode).await?;
    Ok(outcome)
}

/// Returns what [`write`] would return, without storing anything. `inspect` is called with the
/// readings after step 2.
pub async fn dry_run(
    access: &Access<WriteReadings>,
    parsed: ParsedEntries,
    options: &WriteOptions,
    inspect: impl FnOnce(&ParsedEntries),
) -> Result<WriteOutcome> {
    let (batches, outcome) = prepare(access, parsed, options, inspect).await?;
    units::estimate(&batches)?;
    Ok(outcome)
}

/// Steps 1 to 4, which only read. Returns the rows to store, and the outcome to report afterwards.
async fn prepare(
    access: &Access<WriteReadings>,
    mut parsed: ParsedEntries,
    options: &WriteOptions,
    inspect: impl FnOnce(&ParsedEntries),
) -> Result<(Vec<ThingBatch>, WriteOutcome)> {
    let arrival = options
        .arrival
        .unwrap_or_else(|| arrival_time(access.now()));

    // 1. Find the things.
    let mut request =
        Box::pin(RequestThings::find(access, &parsed, options.thing.as_ref())).await?;
    let targets = Box::pin(request.load_targets(access)).await?;
    let RequestThings {
        only_thing,
        mut things,
    } = request;

    // 2. Work out the times.
    times::resolve(access, &mut parsed, &mut things, &targets, arrival);
    check::refuse_overwrites(&parsed, &mut things, options.overwrites);
    inspect(&parsed);

    // 3. Check each reading.
    let sent_names = sent_thing_names(&parsed);
    let checked = check::check(access, parsed, things, arrival);

    // 4. Build each thing's rows. A request for a single thing fails whole if that thing refuses it.
    if let Some(name) = &only_thing
        && let Some(refusal) = targets[name].refusal(name, access)
    {
        return Err(refusal);
    }
    let mut batches = batches::build(access, checked, targets);

    if let Some(first_error) = batches.errors.first() {
        note_refusal(access, first_error, only_thing.as_ref(), &sent_names);
        if !options.partial {
            return Err(batches.into_error());
        }
    }
    if effective_mode(access, options) != options.mode {
        let sender = access
            .scope()
            .map_or("a thing's key", |_| "a caller with a scope");
        let warning = format!("{sender} cannot replace readings, so these were merged");
        batches.warnings.push(warning);
    }
    let outcome = WriteOutcome {
        stored: batches.accepted,
        errors: batches.errors,
        warnings: batches.warnings,
    };
    Ok((batches.by_thing, outcome))
}

/// A thing's key always merges. Anyone may get hold of a device, so its key must not be able to
/// erase readings. A caller with a scope deletes nothing, and so merges too.
fn effective_mode(access: &Access<WriteReadings>, options: &WriteOptions) -> WriteMode {
    if access.own_thing().is_some() || access.scope().is_some() {
        WriteMode::Merge
    } else {
        options.mode
    }
}

/// The thing's name as it was sent, for each reading that gives a name.
fn sent_thing_names(parsed: &ParsedEntries) -> Vec<(InputLocation, String)> {
    parsed
        .iter()
        .flatten()
        .filter_map(|entry| Some((entry.place, entry.thing.clone()?)))
        .collect()
}

/// Gives the log of refused writes the error, and the thing that the refused reading was for.
fn note_refusal(
    access: &Access<WriteReadings>,
    error: &InputError,
    only_thing: Option<&Name>,
    sent_names: &[(InputLocation, String)],
) {
    let sent_name = sent_names
        .iter()
        .find(|(location, _)| Some(*location) == error.location)
        .map(|(_, name)| name.as_str());
    let thing = only_thing.map(|name| &**name).or(sent_name);
    access.set_refusal_reason(thing, error.to_string());
}
