//! Checkpoints, which give the latest value of each field without a read of the whole history.

use std::{cmp::Reverse, collections::BTreeMap, ops};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Reading, Value, checksummed,
    frame::Frame,
    stored_value::StoredValue,
    time::{FIRST, from_nanos, just_after},
};

const MAX_FIELDS: usize = 1_000;
const MAX_BYTES: usize = 64 * 1024;

/// The latest value of each field among a thing's readings before `until`.
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    /// The exclusive end of the readings that the checkpoint covers.
    pub until: Timestamp,
    /// Fields that were last seen before this time are missing. It is [`FIRST`] unless fields were
    /// evicted to keep the checkpoint small.
    pub since: Timestamp,
    /// The time of the newest reading, whatever its fields.
    pub last_seen: Option<Timestamp>,
    /// The latest value of each field, with its time.
    pub fields: BTreeMap<String, (Timestamp, Value)>,
}

/// The stored form of a [`Checkpoint`]. Times are nanoseconds since 1970.
#[derive(Serialize, Deserialize)]
struct StoredCheckpoint {
    until: i128,
    since: i128,
    last_seen: Option<i128>,
    fields: Vec<StoredField>,
}

#[derive(Serialize, Deserialize)]
struct StoredField {
    name: String,
    time: i128,
    value: StoredValue,
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self {
            until: FIRST,
            since: FIRST,
            last_seen: None,
            fields: BTreeMap::new(),
        }
    }
}

impl Checkpoint {
    /// Adds the readings in `rows`, which must directly follow the readings covered so far.
    pub fn advance(&mut self, frame: &Frame, rows: ops::Range<usize>) {
        let Some(last) = frame.times[rows.clone()].last().copied().map(from_nanos) else {
            return;
        };
        for (name, cells) in frame.cells(rows) {
            if let Some((time, value)) = cells.iter().next_back() {
                self.fields.insert(name.clone(), (from_nanos(time), value));
            }
        }
        self.last_seen = Some(last);
        self.until = just_after(last);
        self.evict_oldest_fields();
    }

    /// Whether `last_seen` or any value comes from a reading whose time `matches_time` accepts.
    pub fn depends_on(&self, matches_time: impl Fn(Timestamp) -> bool) -> bool {
        self.fields
            .values()
            .map(|(at, _)| *at)
            .chain(self.last_seen)
            .any(matches_time)
    }

    /// Whether a value at `at` would become the latest value of the field `name`.
    pub fn would_accept(&self, name: &str, at: Timestamp) -> bool {
        at >= self.since
            && self
                .fields
                .get(name)
                .is_none_or(|(seen_at, _)| *seen_at <= at)
    }

    /// Applies a change to the row at `at`, which must be before `until`. `reading` is the row's
    /// new content, or `None` if the row was deleted.
    ///
    /// Returns `false` if the change removed something that the checkpoint holds. The checkpoint
    /// must then be rebuilt, because only the history has the previous value.
    #[must_use]
    pub fn try_apply_change(&mut self, at: Timestamp, reading: Option<Reading>) -> bool {
        let Some(Reading { fields, .. }) = reading else {
            return !self.depends_on(|seen_at| seen_at == at);
        };
        let loses_value = self
            .fields
            .iter()
            .any(|(name, (seen_at, _))| *seen_at == at && !fields.contains_key(name));
        if loses_value {
            return false;
        }
        let newer: Vec<_> = fields
            .into_iter()
            .filter(|(name, _)| self.would_accept(name, at))
            .collect();
        self.fields
            .extend(newer.into_iter().map(|(name, value)| (name, (at, value))));
        self.last_seen = self.last_seen.max(Some(at));
        self.evict_oldest_fields();
        true
    }

    /// Drops the least recently seen fields until the checkpoint is within its limits.
    fn evict_oldest_fields(&mut self) {
        if let Some(cutoff) = self.eviction_cutoff() {
            self.since = just_after(cutoff);
            self.fields.retain(|_, (seen_at, _)| *seen_at > cutoff);
        }
    }

    /// The time of the newest field that exceeds the limits, or `None` if all fields fit.
    fn eviction_cutoff(&self) -> Option<Timestamp> {
        let mut newest_first: Vec<_> = self.fields.iter().collect();
        newest_first.sort_by_key(|(_, (at, _))| Reverse(*at));
        let mut bytes = 0;
        for (index, (name, (at, value))) in newest_first.into_iter().enumerate() {
            bytes += name.len() + value.stored_size() + size_of::<i128>();
            if index == MAX_FIELDS || bytes > MAX_BYTES {
                return Some(*at);
            }
        }
        None
    }

    pub fn encode(&self) -> Option<Vec<u8>> {
        let fields = self.fields.iter().map(|(name, (at, value))| StoredField {
            name: name.clone(),
            time: at.as_nanosecond(),
            value: value.clone().into(),
        });
        checksummed::encode(&StoredCheckpoint {
            until: self.until.as_nanosecond(),
            since: self.since.as_nanosecond(),
            last_seen: self.last_seen.map(Timestamp::as_nanosecond),
            fields: fields.collect(),
        })
    }

    /// Returns `None` if the bytes are damaged or have an unknown format.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let stored: StoredCheckpoint = checksummed::decode(bytes)?;
        let fields = stored
            .fields
            .into_iter()
            .map(|field| (field.name, (from_nanos(field.time), field.value.into())));
        Some(Self {
            until: from_nanos(stored.until),
            since: from_nanos(stored.since),
            last_seen: stored.last_seen.map(from_nanos),
            fields: fields.collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_keeps_the_bytes_of_format_1() {
        let bytes = [1, 192, 181, 2, 214, 6, 2, 1, 4, 1, 1, 97, 4, 3, 1];
        let checkpoint = Checkpoint {
            until: from_nanos(3),
            since: from_nanos(1),
            last_seen: Some(from_nanos(2)),
            fields: [("a".into(), (from_nanos(2), Value::Bool(true)))].into(),
        };
        assert_eq!(checkpoint.encode().unwrap(), bytes);
        assert_eq!(Checkpoint::decode(&bytes), Some(checkpoint));
    }
}
