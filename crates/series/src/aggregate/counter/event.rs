//! The irregularities in a counter that a reply warns about.

use std::ops::Range;

use super::{
    run::{Role, Run},
    usual_step::last_digit_unit,
};
use crate::Number;

/// A step of a counter that was not counted as ordinary growth or as a reset. Times are nanoseconds
/// since 1970.
#[derive(Debug, Clone, PartialEq)]
pub struct CounterEvent {
    /// The time of the value or of the correction.
    pub time: i128,
    /// A reply warns of the event if its range overlaps this span.
    pub affected: Range<i128>,
    pub kind: CounterEventKind,
}

/// Why a step of a counter was not counted.
#[derive(Debug, Clone, PartialEq)]
pub enum CounterEventKind {
    /// The value is taken to be wrong, and is skipped.
    Glitch(Number),
    /// The meter is taken to be replaced, and counting continues from this value.
    Replacement(Number),
    /// The newest value jumps so far that it counts only after the next value confirms it.
    Unconfirmed(Number),
    /// A recorded replacement does not fit this value, which is next to it.
    Mismatch(Number),
    /// An input of the computed counter has a correction.
    InputCorrected,
}

impl CounterEvent {
    /// `previous` is the last run before `run` that was not skipped.
    pub(super) fn for_run(previous: Option<&Run>, run: &Run) -> Option<Self> {
        let kind = match (run.role, previous) {
            (Role::Rise | Role::Reset, _) => return None,
            (Role::Replacement, Some(previous)) if previous.is_recorded() || run.is_recorded() => {
                return Self::for_mismatch(previous, run);
            }
            (Role::Replacement, _) => CounterEventKind::Replacement(run.number.clone()),
            (Role::Glitch, _) => CounterEventKind::Glitch(run.number.clone()),
            (Role::Unconfirmed, _) => CounterEventKind::Unconfirmed(run.number.clone()),
        };
        Some(Self {
            time: run.first_time,
            affected: run.first_time..run.first_time + 1,
            kind,
        })
    }

    /// `None` if the recorded reading is only rounded, as people do when they read a meter.
    fn for_mismatch(previous: &Run, run: &Run) -> Option<Self> {
        let (recorded, reported) = if run.is_recorded() {
            (run, previous)
        } else {
            (previous, run)
        };
        let is_rounded = (recorded.value - reported.value).abs() < last_digit_unit(recorded);
        (!is_rounded).then(|| Self {
            time: recorded.first_time,
            affected: previous.last_time..run.first_time.max(previous.last_time + 1),
            kind: CounterEventKind::Mismatch(reported.number.clone()),
        })
    }
}

/// The time from a computed counter's last value before a correction of its inputs, to its first
/// value after that correction.
#[derive(Debug, Clone, Copy)]
pub(super) struct UncountedGap {
    pub start: i128,
    pub corrected_at: i128,
}
