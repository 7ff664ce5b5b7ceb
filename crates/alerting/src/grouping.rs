//! Decides which of the notices in an outbox go out together, and when.
//!
//! The things behind a failed gateway last reported at different moments, so their silence alerts
//! fire one after another, and later resolve in the same way. Notices of silence therefore wait
//! until no more of them arrive. Other notices wait only if many arrive at once.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::metrics::skew::is_from_wrong_clock;
use store::Name;

use crate::delivery::Delivery;

/// Longer than the minute between two ticks on AWS, so that one wave is not cut at a tick.
const MIN_SILENCE_GAP: SignedDuration = SignedDuration::from_secs(90);
const MAX_SILENCE_GAP: SignedDuration = SignedDuration::from_mins(10);
const MAX_SILENCE_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// This many notices about values suggest a common cause, and that more are on their way.
const MIN_BURST: usize = 5;
const BURST_WAIT: Wait = Wait {
    gap: SignedDuration::from_secs(2),
    longest: SignedDuration::from_secs(10),
};
const NO_WAIT: Wait = Wait {
    gap: SignedDuration::ZERO,
    longest: SignedDuration::ZERO,
};

/// A notice in an outbox.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WaitingNotice {
    /// The last part of the record's sort key.
    pub key: String,
    pub delivery: Delivery,
    pub rule: Name,
    /// Set if the notice waits for other notices of silence.
    pub silent_for: Option<SignedDuration>,
    /// Never before the `added_at` of a notice that must arrive earlier.
    pub added_at: Timestamp,
    /// Higher than the rank of each notice that must arrive earlier. It breaks ties of `added_at`.
    pub rank: u32,
}

/// How long a notice waits for others.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    /// The notices go out when no other has arrived for this long.
    pub gap: SignedDuration,
    longest: SignedDuration,
}

impl Wait {
    /// Things report more often than `silent_for`, so the alerts of one failure are spread over less
    /// than that time.
    pub fn for_silence(silent_for: SignedDuration) -> Self {
        let gap = (silent_for / 5).clamp(MIN_SILENCE_GAP, MAX_SILENCE_GAP);
        Self {
            gap: gap.min(silent_for),
            longest: silent_for.min(MAX_SILENCE_WAIT),
        }
    }
}

impl WaitingNotice {
    /// When the notice would have been due if it were alone.
    pub fn due_at(&self, now: Timestamp) -> Timestamp {
        self.arrival(now) + self.silent_for.map_or(NO_WAIT, Wait::for_silence).gap
    }

    /// A time that a fast server clock wrote counts as long ago.
    fn arrival(&self, now: Timestamp) -> Timestamp {
        if is_from_wrong_clock(self.added_at, now) {
            Timestamp::UNIX_EPOCH
        } else {
            self.added_at
        }
    }
}

/// When a group of notices is due. `None` if the group is empty.
fn group_due_at(group: &[&WaitingNotice], now: Timestamp) -> Option<Timestamp> {
    let value_wait = if group.len() >= MIN_BURST {
        BURST_WAIT
    } else {
        NO_WAIT
    };
    let limits = group.iter().map(|waiting| {
        let wait = waiting.silent_for.map_or(value_wait, Wait::for_silence);
        let arrival = waiting.arrival(now);
        (arrival + wait.gap, arrival + wait.longest)
    });
    let after_last_gap = limits.clone().map(|(after_gap, _)| after_gap).max()?;
    let first_deadline = limits.map(|(_, deadline)| deadline).min()?;
    Some(after_last_gap.min(first_deadline))
}

/// The notices that an outbox sends next, and when.
pub(crate) struct Selection {
    /// The notices of the next message, in order.
    pub due: Vec<WaitingNotice>,
    /// When the first notices are due. `None` if the outbox is empty.
    pub due_at: Option<Timestamp>,
}

/// Selects from `all`, whose reading began at `now`.
///
/// A rule's notices are selected together, which keeps them in order. A notice that was added after
/// `now` is left out, because the read may have missed the notice before it.
pub(crate) fn select(all: &[WaitingNotice], now: Timestamp) -> Selection {
    let (of_silence, of_values): (Vec<_>, Vec<_>) =
        all.iter().partition(|waiting| waiting.silent_for.is_some());
    let mut due_rules = BTreeSet::new();
    let mut due_times = Vec::new();
    for group in [of_silence, of_values] {
        let due_at = group_due_at(&group, now);
        if due_at.is_some_and(|due_at| due_at <= now) {
            due_rules.extend(group.into_iter().map(|waiting| &waiting.rule));
        }
        due_times.extend(due_at);
    }
    let due = all
        .iter()
        .filter(|waiting| due_rules.contains(&waiting.rule) && waiting.arrival(now) <= now);
    Selection {
        due: due.cloned().collect(),
        due_at: due_times.into_iter().min(),
    }
}
