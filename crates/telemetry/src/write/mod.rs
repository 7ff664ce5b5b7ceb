//! The one pipeline for readings of every format: check, merge, write, invalidate.

mod check;
mod merge;
mod sketch;
mod store;

use std::collections::BTreeMap;

use formats::Parsed;
use serde::Deserialize;
use series::{Flaw, FlawCode};
use shared::{
    Error, Name, Result,
    access::{Access, WriteReadings},
    metrics::Target,
    retention::Keep,
};
use utoipa::ToSchema;

pub use self::{check::arrival, sketch::Sketches};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Merge,
    Replace,
}

#[derive(Debug, Default)]
pub struct WriteOptions {
    /// The thing of the request's path.
    pub thing: Option<Name>,
    pub mode: Mode,
    /// Store the good readings even if others are refused.
    pub partial: bool,
}

#[derive(Debug)]
pub struct Written {
    pub stored: usize,
    /// One for each refused reading, in the order of the body.
    pub errors: Vec<Flaw>,
    pub warnings: Vec<String>,
}

/// Nothing is stored, and no thing created, until every reading has been checked.
pub async fn write(access: &Access<WriteReadings>, parsed: Parsed, options: &WriteOptions) -> Result<Written> {
    let (batches, written) = prepare(access, parsed, options).await?;
    store::store(access, batches, options.mode).await.map(|()| written)
}

/// What [`write`] would answer. It changes nothing.
pub async fn rehearse(access: &Access<WriteReadings>, parsed: Parsed, options: &WriteOptions) -> Result<Written> {
    Ok(prepare(access, parsed, options).await?.1)
}

async fn prepare(
    access: &Access<WriteReadings>,
    parsed: Parsed,
    options: &WriteOptions,
) -> Result<(store::Batches, Written)> {
    let only = options.thing.as_ref().or(access.own_thing());
    let senders: Vec<_> =
        parsed.iter().flatten().filter_map(|entry| Some((entry.place, entry.thing.clone()?))).collect();
    let check::Checked { by_thing, mut errors, mut warnings } = check::check(access, parsed, options.thing.as_ref());
    let names: Vec<Name> = by_thing.keys().chain(only.filter(|only| !by_thing.contains_key(only))).cloned().collect();
    let mut targets = access.targets(&names).await?;
    let refusal = |name: &Name, target: &Target| refusal(name, target, access.domain().auto_create_things);
    if let Some(refusal) = only.and_then(|only| refusal(only, &targets[only])) {
        return Err(refusal);
    }

    let (mut batches, mut tally) = (BTreeMap::new(), merge::Tally::default());
    let (mut disabled, mut disabled_readings) = (None, 0);
    for (name, entries) in by_thing {
        let Some(target) = targets.remove(&name) else { continue };
        let Some(refusal) = refusal(&name, &target) else {
            let keep =
                if let Target::Open(series) = &target { series.keep() } else { Keep::of_new_thing(access.domain()) };
            let entries = check::within_retention(entries, keep, access.now(), &mut errors);
            batches.insert(name, (target, merge::merge(entries, &mut tally, &mut errors)));
            continue;
        };
        let code = match refusal {
            Error::NotFound(_) => FlawCode::UnknownThing,
            Error::Conflict { .. } => FlawCode::BeingDeleted,
            _ => FlawCode::Disabled,
        };
        errors.extend(entries.iter().map(|(place, _)| Flaw::of("thing", &refusal).with_code(code).at(*place)));
        if matches!(target, Target::Disabled) {
            (disabled, disabled_readings) = (Some(refusal), disabled_readings + entries.len());
        }
    }
    errors.sort_by_key(|flaw| flaw.place);
    if let Some(first) = errors.first() {
        let sender = senders.iter().find(|(place, _)| Some(*place) == first.place).map(|(_, thing)| thing.as_str());
        access.note_refusal(only.map(|only| &**only).or(sender), first.to_string());
    }
    if !errors.is_empty() && !options.partial {
        return Err(disabled.filter(|_| disabled_readings == errors.len()).unwrap_or(Error::Invalid(errors)));
    }
    warnings.extend(tally.warning());
    Ok((batches, Written { stored: tally.accepted, errors, warnings }))
}

fn refusal(name: &Name, target: &Target, auto_create: bool) -> Option<Error> {
    match target {
        Target::Open(_) => None,
        Target::Unknown | Target::BeingDeleted if !auto_create => {
            Some(Error::NotFound("thing; create it, or turn on the domain's `auto_create_things`"))
        }
        Target::Unknown => None,
        Target::BeingDeleted => {
            let detail = format!("the thing `{name}` is still being deleted; try again in a few minutes");
            Some(Error::Conflict { code: "being_deleted", detail })
        }
        Target::Disabled => {
            let detail = format!("the thing `{name}` is `disabled` and takes no readings");
            Some(Error::Forbidden { code: "disabled", detail })
        }
    }
}
