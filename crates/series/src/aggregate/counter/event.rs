//! The irregularities in a counter that a reply warns about.

use super::run::{Role, Run};
use crate::Number;

/// A counter value that was not counted as ordinary growth or as a reset.
#[derive(Debug, Clone, PartialEq)]
pub struct CounterEvent {
    /// Nanoseconds since 1970.
    pub time: i128,
    pub value: Number,
    pub kind: CounterEventKind,
}

/// Why a counter value was not counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CounterEventKind {
    /// The value is taken to be wrong, and is skipped.
    Glitch,
    /// The meter was replaced, and counting continues from this value.
    Replacement,
    /// The newest value jumps so far that it counts only after the next value confirms it.
    Unconfirmed,
}

impl CounterEvent {
    pub(super) fn for_run(run: &Run) -> Option<Self> {
        let kind = match run.role {
            Role::Rise | Role::Reset => return None,
            Role::Replacement => CounterEventKind::Replacement,
            Role::Glitch => CounterEventKind::Glitch,
            Role::Unconfirmed => CounterEventKind::Unconfirmed,
        };
        Some(Self {
            time: run.first_time,
            value: run.number.clone(),
            kind,
        })
    }
}
