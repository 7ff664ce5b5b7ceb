//! Gives distinct times to readings that have no time of their own, and would otherwise overwrite
//! each other.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use series::Fields;

/// Spaces one thing's values of the same field one nanosecond apart, in the order in which they are
/// given.
#[derive(Default)]
pub struct TimestampSpacer {
    /// For each shared instant and field, the first offset from that instant that is still free.
    free_offsets: HashMap<Timestamp, HashMap<String, i64>>,
}

impl TimestampSpacer {
    /// The first instant from `shared` on that is later than every earlier value of these fields.
    /// Readings with different fields keep the same instant, and so share a row.
    pub fn next_free(&mut self, shared: Timestamp, fields: &Fields) -> Timestamp {
        let free_offsets = self.free_offsets.entry(shared).or_default();
        let offset = fields
            .keys()
            .filter_map(|name| free_offsets.get(name))
            .max()
            .copied()
            .unwrap_or(0);
        free_offsets.extend(fields.keys().map(|name| (name.clone(), offset + 1)));
        shared
            .checked_add(SignedDuration::from_nanos(offset))
            .unwrap_or(shared)
    }
}
