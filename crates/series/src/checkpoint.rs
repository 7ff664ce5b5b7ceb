//! Each field's newest value up to some instant.

use std::{cmp::Reverse, collections::BTreeMap, ops};

use jiff::Timestamp;

use crate::{
    Reading, Value, checksummed,
    frame::Frame,
    stored_value::Tagged,
    time::{FIRST, from_nanos, just_after},
};

const MOST_FIELDS: usize = 1_000;
const MOST_BYTES: usize = 64 * 1024;

/// Of the readings before `through`, it has every field that was last seen at `since` or later.
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    pub through: Timestamp,
    /// After [`FIRST`] once fields had to go.
    pub since: Timestamp,
    /// The time of the newest reading, whatever its fields.
    pub last_seen: Option<Timestamp>,
    pub fields: BTreeMap<String, (Timestamp, Value)>,
}

/// `through`, `since`, `last_seen` and the fields, with times in nanoseconds since 1970.
type Stored = (i128, i128, Option<i128>, Vec<(String, i128, Tagged)>);

impl Default for Checkpoint {
    fn default() -> Self {
        Self { through: FIRST, since: FIRST, last_seen: None, fields: BTreeMap::new() }
    }
}

impl Checkpoint {
    /// Takes in the readings that come next.
    pub fn advance(&mut self, frame: &Frame, rows: ops::Range<usize>) {
        let Some(last) = frame.times[rows.clone()].last().copied().map(from_nanos) else { return };
        for (name, cells) in frame.cells(rows) {
            self.fields.extend(cells.iter().next_back().map(|(time, value)| (name.clone(), (from_nanos(time), value))));
        }
        (self.last_seen, self.through) = (Some(last), just_after(last));
        self.shed();
    }

    /// Whether it holds something that it has from a reading at a time that `is_meant` accepts.
    pub fn rests_on(&self, is_meant: impl Fn(Timestamp) -> bool) -> bool {
        self.fields.values().map(|(at, _)| *at).chain(self.last_seen).any(is_meant)
    }

    /// Whether a value of that field at that time would be its newest.
    pub fn would_take(&self, name: &str, at: Timestamp) -> bool {
        at >= self.since && self.fields.get(name).is_none_or(|(known, _)| *known <= at)
    }

    /// Takes in what is now stored at `at`, before `through`. Returns `false` if a value that it
    /// held is gone, since only the history can tell what came before that.
    #[must_use]
    pub fn amend(&mut self, at: Timestamp, reading: Option<Reading>) -> bool {
        let Some(Reading { fields, .. }) = reading else { return !self.rests_on(|known| known == at) };
        if self.fields.iter().any(|(name, (known, _))| *known == at && !fields.contains_key(name)) {
            return false;
        }
        let newer: Vec<_> = fields.into_iter().filter(|(name, _)| self.would_take(name, at)).collect();
        self.fields.extend(newer.into_iter().map(|(name, value)| (name, (at, value))));
        self.last_seen = self.last_seen.max(Some(at));
        self.shed();
        true
    }

    /// Drops the least recently seen fields until it is small enough.
    fn shed(&mut self) {
        let size = |(name, (at, value)): (&String, &(Timestamp, Value))| (*at, name.len() + value.stored_size() + 16);
        let mut sizes: Vec<_> = self.fields.iter().map(size).collect();
        sizes.sort_by_key(|(at, _)| Reverse(*at));
        let mut bytes = 0;
        let too_many = sizes.into_iter().enumerate().find(|(count, (_, size))| {
            bytes += size;
            *count == MOST_FIELDS || bytes > MOST_BYTES
        });
        if let Some((_, (at, _))) = too_many {
            self.since = just_after(at);
            self.fields.retain(|_, (known, _)| *known > at);
        }
    }

    pub fn encode(&self) -> Option<Vec<u8>> {
        let fields =
            self.fields.clone().into_iter().map(|(name, (at, value))| (name, at.as_nanosecond(), value.into()));
        let last_seen = self.last_seen.map(Timestamp::as_nanosecond);
        let stored: Stored = (self.through.as_nanosecond(), self.since.as_nanosecond(), last_seen, fields.collect());
        checksummed::seal(&stored)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (through, since, last_seen, fields): Stored = checksummed::open(bytes)?;
        Some(Self {
            through: from_nanos(through),
            since: from_nanos(since),
            last_seen: last_seen.map(from_nanos),
            fields: fields.into_iter().map(|(name, at, value)| (name, (from_nanos(at), value.into()))).collect(),
        })
    }
}
