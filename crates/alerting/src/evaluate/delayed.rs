//! What the stream tells of delayed rows beyond their stored skew.
//!
//! Another tool's rows have no skew, and those of a request all have the skew of its newest reading. So only the time
//! of a stream record shows that such a row arrived long after its own time.

use jiff::{SignedDuration, Timestamp};

use super::{LATE_AFTER, StreamRow, samples::Sample};
use crate::Rule;

/// A smaller difference is put down to the time that writing takes.
const MARGIN: SignedDuration = SignedDuration::from_mins(1);

/// The newest of the new rows with the rule's field, if it arrived later than its skew says.
pub(super) struct DelayedRow {
    at: Timestamp,
    arrival: Timestamp,
    /// Whether it came with readings that were taken well before it, so that more are likely to follow.
    pub is_part_of_upload: bool,
}

impl DelayedRow {
    pub fn find(news: &[StreamRow], rule: &Rule, now: Timestamp) -> Option<Self> {
        let field = rule.field.as_ref()?;
        let rows = || news.iter().filter(|row| row.is_new && row.has_field(field));
        let last = rows().max_by_key(|row| row.at)?;
        let arrival = last.written_at(now)?;
        let delay = arrival.duration_since(last.at);
        if delay + last.skew.unwrap_or_default() <= MARGIN {
            return None;
        }
        let is_much_older = |row: &StreamRow| {
            row.written_at(now)
                .is_some_and(|time| time.duration_since(row.at) > delay + MARGIN)
        };
        Some(Self {
            at: last.at,
            arrival,
            is_part_of_upload: rows().any(is_much_older),
        })
    }

    /// Gives the thing's newest value this delay, if it is this row or one that the same clock can have sent since.
    pub fn apply_to(&self, newest: &mut Sample, now: Timestamp) {
        let skew = self.at.duration_since(self.arrival);
        if newest.skew.is_zero() && (self.at..=now + skew).contains(&newest.at) {
            newest.skew = skew;
        }
    }

    /// Whether this row and the thing's newest value are both so old that a breach among them may be long over.
    pub fn is_late(&self, newest: &Sample) -> bool {
        self.at.max(newest.time()) <= self.arrival - LATE_AFTER
    }
}
