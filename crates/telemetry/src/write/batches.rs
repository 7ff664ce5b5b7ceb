//! Turns checked readings into the rows to store for each thing.

use std::collections::BTreeMap;

use series::{InputError, InputErrorCode, Reading};
use shared::access::{Access, WriteReadings};
use store::{Error, Name};

use super::{
    check::{CheckedReadings, LocatedReading, refuse_past_retention},
    merge::{MergeCounts, merge},
    targets::WriteTarget,
};

/// The rows to store for one thing.
pub(super) struct ThingBatch {
    pub name: Name,
    pub target: WriteTarget,
    /// In time order, one for each instant. Empty if all were refused.
    pub readings: Vec<Reading>,
}

/// The rows to store for a request, and what its reply must report.
#[derive(Default)]
pub(super) struct Batches {
    /// Sorted by the thing's name.
    pub by_thing: Vec<ThingBatch>,
    /// The number of accepted readings, before merging.
    pub accepted: usize,
    /// One for each refused reading, in the order of the body.
    pub errors: Vec<InputError>,
    pub warnings: Vec<String>,
    /// The refusal of the last disabled thing.
    disabled_refusal: Option<Error>,
    /// How many of `errors` are for disabled things.
    disabled_readings: usize,
}

/// Refuses the readings of things that accept none and the readings that are past retention, and
/// merges the rest.
pub(super) fn build(
    access: &Access<WriteReadings>,
    checked: CheckedReadings,
    mut targets: BTreeMap<Name, WriteTarget>,
) -> Batches {
    let mut batches = Batches {
        errors: checked.errors,
        warnings: checked.warnings,
        ..Batches::default()
    };
    let mut counts = MergeCounts::default();
    for (name, mut readings) in checked.by_thing {
        let Some(target) = targets.remove(&name) else {
            continue;
        };
        if let Some(refusal) = target.refusal(&name, access) {
            batches.refuse_thing(&target, refusal, &readings);
            continue;
        }
        let retention = target.retention(access.domain());
        refuse_past_retention(&mut readings, retention, access.now(), &mut batches.errors);
        let readings = merge(readings, &mut counts, &mut batches.errors);
        batches.by_thing.push(ThingBatch {
            name,
            target,
            readings,
        });
    }
    batches.accepted = counts.accepted;
    batches.errors.sort_by_key(|error| error.location);
    batches.warnings.extend(counts.warning());
    batches
}

impl Batches {
    fn refuse_thing(&mut self, target: &WriteTarget, refusal: Error, readings: &[LocatedReading]) {
        let code = match refusal {
            Error::NotFound(_) => InputErrorCode::UnknownThing,
            Error::Conflict { .. } => InputErrorCode::BeingDeleted,
            _ => InputErrorCode::Disabled,
        };
        for (location, _) in readings {
            let error = InputError::for_field("thing", &refusal).with_code(code);
            self.errors.push(error.at(*location));
        }
        if matches!(target, WriteTarget::Disabled) {
            self.disabled_refusal = Some(refusal);
            self.disabled_readings += readings.len();
        }
    }

    /// The error for the whole request. It is "forbidden" if every refused reading is for a
    /// disabled thing, and otherwise lists the refused readings.
    pub fn into_error(self) -> Error {
        match self.disabled_refusal {
            Some(refusal) if self.disabled_readings == self.errors.len() => refusal,
            _ => Error::Invalid(self.errors),
        }
    }
}
