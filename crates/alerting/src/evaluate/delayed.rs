//! Detects delayed rows whose stored skew does not show the delay.
//!
//! Rows from other tools have no skew, and all rows of one request have the skew of its newest
//! reading. So only the time of a stream record shows that such a row arrived long after its
//! timestamp.

use fields::FieldModel;
use jiff::{SignedDuration, Timestamp};

use super::{limits::LATE_AFTER, samples::Sample, stream_row::StreamRow};
use crate::rule::Rule;

/// A shorter delay is attributed to the time that writing takes.
const MARGIN: SignedDuration = SignedDuration::from_mins(1);

/// A new row that arrived later than its skew says.
pub(super) struct DelayedRow {
    at: Timestamp,
    arrival: Timestamp,
    /// Whether the row arrived together with much older readings, so that more are likely to
    /// follow.
    pub is_part_of_upload: bool,
}

impl DelayedRow {
    /// The newest of the new rows that have the rule's field, if that row was delayed.
    pub fn find(
        new_rows: &[StreamRow],
        rule: &Rule,
        model: &FieldModel,
        now: Timestamp,
    ) -> Option<Self> {
        let field = rule.field.as_ref()?;
        let rows = || {
            new_rows
                .iter()
                .filter(|row| row.is_new && row.has_field(field, model))
        };
        let newest = rows().max_by_key(|row| row.at)?;
        let arrival = newest.written_at(now)?;
        let delay = arrival.duration_since(newest.at);
        if delay + newest.skew.unwrap_or_default() <= MARGIN {
            return None;
        }
        let is_much_older = |row: &StreamRow| {
            row.written_at(now)
                .is_some_and(|time| time.duration_since(row.at) > delay + MARGIN)
        };
        Some(Self {
            at: newest.at,
            arrival,
            is_part_of_upload: rows().any(is_much_older),
        })
    }

    /// Applies this row's delay to the thing's newest sample, if that sample has no skew and is
    /// either this row or a later row that the same slow clock could have stamped.
    pub fn apply_to(&self, newest: &mut Sample, now: Timestamp) {
        let skew = self.at.duration_since(self.arrival);
        if newest.skew.is_zero() && (self.at..=now + skew).contains(&newest.at) {
            newest.skew = skew;
        }
    }

    /// Whether this row and the thing's newest value are both so old that a breach among them may
    /// be long over.
    pub fn is_late(&self, newest: &Sample) -> bool {
        self.at.max(newest.time()) <= self.arrival - LATE_AFTER
    }
}
