//! Events of a counter.

use super::run::{Role, Run};
use crate::Number;

/// A value that was not counted as it stands, which a reply names.
#[derive(Debug, Clone, PartialEq)]
pub struct CounterEvent {
    /// Nanoseconds since 1970.
    pub time: i128,
    pub value: Number,
    pub kind: CounterEventKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CounterEventKind {
    Glitch,
    Replacement,
    /// The newest value leaps so far that it counts only once the next confirms it.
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
        Some(Self { time: run.first_time, value: run.number.clone(), kind })
    }
}
