//! A row that the stream tells of.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use shared::metrics::skew::TOLERANCE;

#[derive(Clone)]
pub struct StreamRow {
    pub at: Timestamp,
    pub sort_key: String,
    /// It was written before this, and at most a second before.
    pub written_before: Timestamp,
    /// The clock skew that is stored in the row.
    pub skew: Option<SignedDuration>,
    /// Whether the write created the row. The worker's own rewrites never do.
    pub is_new: bool,
    pub attributes: BTreeSet<String>,
}

impl StreamRow {
    /// Its own time, corrected if the sender's clock was fast.
    pub(super) fn time(&self) -> Timestamp {
        self.at - self.skew.unwrap_or_default().max(SignedDuration::ZERO)
    }

    /// Another tool's map `a` stands for the field `a.b`.
    pub(super) fn has_field(&self, field: &str) -> bool {
        self.attributes.contains(field)
            || field
                .split_once('.')
                .is_some_and(|(map, _)| self.attributes.contains(map))
    }

    /// The stream's time for the write, to the second. `None` if that is missing or has not come yet.
    pub(super) fn written_at(&self, now: Timestamp) -> Option<Timestamp> {
        (self.written_before <= now + TOLERANCE)
            .then(|| self.written_before - SignedDuration::from_secs(1))
    }

    /// When the row arrived, if that is known and was after its own time.
    pub(super) fn delayed_arrival(&self, now: Timestamp) -> Option<Timestamp> {
        let arrival = match self.skew {
            Some(skew) => self.at - skew,
            None if self.is_new => self.written_before - SignedDuration::from_secs(1),
            None => return None,
        };
        (self.at + TOLERANCE < arrival && arrival <= now + TOLERANCE).then(|| arrival.min(now))
    }
}
