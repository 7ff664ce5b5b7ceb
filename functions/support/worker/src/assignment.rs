//! The work that a tick passes to a helper invocation.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use store::TimeBudget;

/// The event that a helper is invoked with.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShardAssignment {
    /// The shards of the jobs table that the helper works on.
    pub shards: Vec<u8>,
    /// The deadline of the tick that started the helper.
    pub until: Timestamp,
}

impl ShardAssignment {
    /// The rest of the tick's time budget. It can be zero, because Lambda may have kept the event
    /// queued past the deadline.
    pub fn budget(&self, now: Timestamp) -> TimeBudget {
        let mut budget = TimeBudget::WORKER;
        let remaining = self
            .until
            .duration_since(now)
            .clamp(SignedDuration::ZERO, budget.soft_limit);
        let spent = budget.soft_limit - remaining;
        budget.soft_limit -= spent;
        budget.hard_limit -= spent;
        budget
    }
}
