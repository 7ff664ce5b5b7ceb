//! A written row, as the DynamoDB stream reports it.

use std::collections::BTreeSet;

use fields::FieldModel;
use jiff::{SignedDuration, Timestamp};
use shared::metrics::skew::TOLERANCE;

/// What rule evaluation needs from the stream record of a row.
#[derive(Clone)]
pub struct StreamRow {
    /// The row's timestamp.
    pub at: Timestamp,
    pub sort_key: String,
    /// The row was written within the second before this time.
    pub written_before: Timestamp,
    /// The clock skew that is stored in the row.
    pub skew: Option<SignedDuration>,
    /// Whether the write created the row. The worker's own rewrites never do.
    pub is_new: bool,
    /// The names of the row's attributes.
    pub attributes: BTreeSet<String>,
}

impl StreamRow {
    /// The row's timestamp, corrected if the sender's clock was fast.
    pub(super) fn time(&self) -> Timestamp {
        self.at - self.skew.unwrap_or_default().max(SignedDuration::ZERO)
    }

    /// Whether the row may have the field, as a stored or a computed value.
    pub(super) fn has_field(&self, field: &str, model: &FieldModel) -> bool {
        model.can_have(field, &|name| self.has_stored(name))
    }

    /// Another tool can store the field `a.b` in a map `a`.
    fn has_stored(&self, field: &str) -> bool {
        self.attributes.contains(field)
            || field
                .split_once('.')
                .is_some_and(|(map, _)| self.attributes.contains(map))
    }

    /// The stream's time for the write, to the second. `None` if that time is missing or in the
    /// future.
    pub(super) fn written_at(&self, now: Timestamp) -> Option<Timestamp> {
        (self.written_before <= now + TOLERANCE)
            .then(|| self.written_before - SignedDuration::from_secs(1))
    }

    /// When the row arrived, if that is known and is later than its timestamp.
    pub(super) fn delayed_arrival(&self, now: Timestamp) -> Option<Timestamp> {
        let arrival = match self.skew {
            Some(skew) => self.at - skew,
            None if self.is_new => self.written_before - SignedDuration::from_secs(1),
            None => return None,
        };
        (self.at + TOLERANCE < arrival && arrival <= now + TOLERANCE).then(|| arrival.min(now))
    }
}
