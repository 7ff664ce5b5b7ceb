//! The one pipeline for readings of every format: check, merge, write, invalidate.

mod check;
mod merge;
mod metadata;
mod persist;
mod replace_log;
mod request_things;
pub(crate) mod resolve_things;
mod rows;
mod targets;
mod times;
mod units;

use std::collections::BTreeMap;

use formats::ParsedEntries;
use jiff::Timestamp;
use serde::Deserialize;
use series::{InputError, InputErrorCode, Range, time::just_after};
use shared::{
    access::{Access, WriteReadings},
    retention::EffectiveRetention,
};
use store::{Error, Name, Result};
use utoipa::ToSchema;

use self::{request_things::RequestThings, targets::WriteTarget, units::WriteUnits};

pub use self::{check::arrival_time, metadata::MetadataUpdates};
pub use self::{
    resolve_things::ResolvedThing,
    rows::{RowBatch, write_rows},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Mode)]
pub enum WriteMode {
    #[default]
    Merge,
    Replace,
}

/// Which readings are refused because they would overwrite a value of an earlier reading of the same request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OverwritePolicy {
    #[default]
    Allow,
    /// Those that a key such as `sensor` tells apart from the earlier reading.
    RefuseOtherSources,
    RefuseAll,
}

#[derive(Debug, Default)]
pub struct WriteOptions {
    /// The thing of the request's path.
    pub thing: Option<Name>,
    pub mode: WriteMode,
    /// Store the good readings even if others are refused.
    pub partial: bool,
    /// The time for readings that have none. By default it is now.
    pub arrival: Option<Timestamp>,
    pub overwrites: OverwritePolicy,
}

#[derive(Debug)]
pub struct WriteOutcome {
    pub stored: usize,
    /// One for each refused reading, in the order of the body.
    pub errors: Vec<InputError>,
    pub warnings: Vec<String>,
}

/// Nothing is stored, and no thing created, until every reading has been checked.
pub async fn write(
    access: &Access<WriteReadings>,
    parsed: ParsedEntries,
    options: &WriteOptions,
) -> Result<WriteOutcome> {
    let (batches, written) = prepare(access, parsed, options, |_| ()).await?;
    let _reservation = access.reserve_write_units(write_units(&batches)?.0, batches.len())?;
    let mode = mode(access, options);
    if mode == WriteMode::Replace {
        Box::pin(log_replace(access, &batches)).await?;
    }
    persist::store(access, batches, mode)
        .await
        .map(|()| written)
}

/// What [`write`] would answer. It changes nothing. `inspect` is shown the readings once their times are settled.
pub async fn dry_run(
    access: &Access<WriteReadings>,
    parsed: ParsedEntries,
    options: &WriteOptions,
    inspect: impl FnOnce(&ParsedEntries),
) -> Result<WriteOutcome> {
    let (batches, written) = prepare(access, parsed, options, inspect).await?;
    write_units(&batches).map(|_| written)
}

fn write_units(batches: &persist::Batches) -> Result<WriteUnits> {
    WriteUnits::of(batches.values().flat_map(|(_, readings)| readings))
}

/// A thing's key is in a device that anyone may get hold of, so it must not be able to erase history.
fn mode(access: &Access<WriteReadings>, options: &WriteOptions) -> WriteMode {
    if access.own_thing().is_some() {
        WriteMode::Merge
    } else {
        options.mode
    }
}

async fn log_replace(access: &Access<WriteReadings>, batches: &persist::Batches) -> Result<()> {
    let times = || {
        batches
            .values()
            .flat_map(|(_, readings)| readings)
            .map(|reading| reading.at)
    };
    let Some((first, last)) = times().min().zip(times().max()) else {
        return Ok(());
    };
    let only_thing = batches.keys().next().filter(|_| batches.len() == 1);
    replace_log::log_replace(
        access,
        only_thing.unwrap_or(access.domain_name()),
        Range {
            from: first,
            to: just_after(last),
        },
    )
    .await
}

async fn prepare(
    access: &Access<WriteReadings>,
    mut parsed: ParsedEntries,
    options: &WriteOptions,
    inspect: impl FnOnce(&ParsedEntries),
) -> Result<(persist::Batches, WriteOutcome)> {
    let arrival = options
        .arrival
        .unwrap_or_else(|| arrival_time(access.now()));
    let senders = Box::pin(RequestThings::find(access, &parsed, options.thing.as_ref())).await?;
    let mut targets = targets::write_targets(access, &senders.names()).await?;
    let RequestThings { only, mut things } = senders;
    let only = only.as_ref();
    times::settle(access, &mut parsed, &mut things, &targets, arrival);
    if options.overwrites != OverwritePolicy::Allow {
        for (index, flaw) in formats::json::find_overwrites(
            &parsed,
            options.overwrites == OverwritePolicy::RefuseAll,
        ) {
            things[index] = Err(flaw);
        }
    }
    inspect(&parsed);
    let senders: Vec<_> = parsed
        .iter()
        .flatten()
        .filter_map(|entry| Some((entry.place, entry.thing.clone()?)))
        .collect();
    let check::Checked {
        by_thing,
        mut errors,
        mut warnings,
    } = check::check(access, parsed, things, arrival);
    let refusal = |name: &Name, target: &WriteTarget| {
        refusal(name, target, access.domain().auto_create_things)
    };
    if let Some(refusal) = only.and_then(|only| refusal(only, &targets[only])) {
        return Err(refusal);
    }

    let mut batches = BTreeMap::new();
    let mut tally = merge::MergeCounts::default();
    let mut disabled = None;
    let mut disabled_readings = 0;
    for (name, entries) in by_thing {
        let Some(target) = targets.remove(&name) else {
            continue;
        };
        let Some(refusal) = refusal(&name, &target) else {
            let entries = check::within_retention(
                entries,
                retention_of(access, &target),
                access.now(),
                &mut errors,
            );
            batches.insert(
                name,
                (target, merge::merge(entries, &mut tally, &mut errors)),
            );
            continue;
        };
        let code = match refusal {
            Error::NotFound(_) => InputErrorCode::UnknownThing,
            Error::Conflict { .. } => InputErrorCode::BeingDeleted,
            _ => InputErrorCode::Disabled,
        };
        errors.extend(entries.iter().map(|(place, _)| {
            InputError::for_field("thing", &refusal)
                .with_code(code)
                .at(*place)
        }));
        if matches!(target, WriteTarget::Disabled) {
            (disabled, disabled_readings) = (Some(refusal), disabled_readings + entries.len());
        }
    }
    errors.sort_by_key(|flaw| flaw.location);
    if let Some(first) = errors.first() {
        let sender = senders
            .iter()
            .find(|(place, _)| Some(*place) == first.location)
            .map(|(_, thing)| thing.as_str());
        access.set_refusal_reason(only.map(|only| &**only).or(sender), first.to_string());
    }
    if !errors.is_empty() && !options.partial {
        return Err(disabled
            .filter(|_| disabled_readings == errors.len())
            .unwrap_or(Error::Invalid(errors)));
    }
    warnings.extend(tally.warning());
    if mode(access, options) != options.mode {
        warnings.push("a thing's key cannot replace readings, so these were merged".to_owned());
    }
    Ok((
        batches,
        WriteOutcome {
            stored: tally.accepted,
            errors,
            warnings,
        },
    ))
}

fn retention_of(access: &Access<WriteReadings>, target: &WriteTarget) -> EffectiveRetention {
    if let WriteTarget::Writable(thing_access) = target {
        thing_access.retention()
    } else {
        EffectiveRetention::of_new_thing(access.domain())
    }
}

fn refusal(name: &Name, target: &WriteTarget, auto_create: bool) -> Option<Error> {
    match target {
        WriteTarget::Writable(_) => None,
        WriteTarget::Unknown | WriteTarget::BeingDeleted if !auto_create => Some(Error::NotFound(
            "thing; create it, or turn on the domain's `auto_create_things`",
        )),
        WriteTarget::Unknown => None,
        WriteTarget::BeingDeleted => {
            let detail =
                format!("the thing `{name}` is still being deleted; try again in a few minutes");
            Some(Error::Conflict {
                code: "being_deleted",
                detail,
            })
        }
        WriteTarget::Disabled => {
            let detail = format!("the thing `{name}` is `disabled` and takes no readings");
            Some(Error::Forbidden {
                code: "disabled",
                detail,
            })
        }
    }
}
