//! Summarises a partition's sort keys, so that a scan of a whole table need not keep them all.

use std::collections::BTreeMap;

use series::Zone;
use store::time_key::{KeyTime, SortKeyFormat, parse_sort_key};

const SECONDS_PER_WEEK: i64 = 7 * 86_400;

/// A few sort keys of a partition, from which a `KeyDiscovery` learns as much as from all of them.
#[derive(Debug, Default, Clone)]
pub struct KeySamples {
    /// The lowest and highest key of each format. Keys without a zone are sampled for each week,
    /// because their UTC offset depends on the date.
    samples: BTreeMap<(Option<SortKeyFormat>, Option<i64>), [String; 2]>,
    /// The number of keys that hold a time in a non-standard format.
    pub other_format: u64,
    /// The number of keys that hold a time without a zone.
    pub without_zone: u64,
    /// The number of keys that hold no time.
    pub without_time: u64,
}

impl KeySamples {
    pub fn add(&mut self, sort: &str) {
        let lacks_zone = KeyTime::parse(sort, None) == KeyTime::NeedsZone;
        let (format, week) = match KeyTime::parse(sort, Some(&Zone::UTC)) {
            KeyTime::At(at, format) => (
                Some(format),
                lacks_zone.then(|| at.as_second().div_euclid(SECONDS_PER_WEEK)),
            ),
            KeyTime::NeedsZone | KeyTime::NoTime => (None, None),
        };
        self.other_format += u64::from(format.is_some() && parse_sort_key(sort).is_none());
        self.without_zone += u64::from(lacks_zone);
        self.without_time += u64::from(format.is_none());
        let [lowest, highest] = self
            .samples
            .entry((format, week))
            .or_insert_with(|| [sort.to_owned(), sort.to_owned()]);
        if sort < lowest.as_str() {
            *lowest = sort.to_owned();
        } else if sort > highest.as_str() {
            *highest = sort.to_owned();
        }
    }

    /// An example of a key that holds no time.
    pub fn key_without_time(&self) -> Option<&str> {
        self.samples
            .get(&(None, None))
            .map(|[lowest, _]| lowest.as_str())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.samples.values().flatten().map(String::as_str)
    }
}
