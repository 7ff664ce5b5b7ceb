//! A dashboard's dated constants, and how their changes divide a widget's range.

use dashboards::Constant;
use jiff::Timestamp;
use series::{Range, Zone, bucket::Buckets, time::parse_instant};
use store::{Error, Result};

use super::split::Split;

/// Each change inside a bucket makes every query start again for each of its things.
const MAX_CUTS: usize = 100;

/// A constant's changes, oldest first.
pub(super) struct DatedConstant {
    pub changes: Vec<(Timestamp, f64)>,
}

impl DatedConstant {
    pub fn parse(name: &str, entries: &[Constant], zone: &Zone) -> Result<Self> {
        let mut changes = Vec::new();
        for entry in entries {
            let from = parse_instant(&entry.from, zone, None);
            let from = from.map_err(|why| Error::invalid(&format!("constants.{name}"), why))?;
            changes.push((from, entry.value));
        }
        changes.sort_by_key(|(from, _)| *from);
        // An entry that repeats the value changes nothing.
        changes.dedup_by(|later, earlier| later.1 == earlier.1);
        Ok(Self { changes })
    }

    /// `None` before the first entry.
    pub fn value_at(&self, at: Timestamp) -> Option<f64> {
        let count = self.changes.partition_point(|(from, _)| *from <= at);
        Some(self.changes[..count].last()?.1)
    }

    /// The constant's value in the parts of a bucket.
    pub fn split(&self, parts: &[Part]) -> Split {
        let values = Vec::from_iter(parts.iter().map(|part| self.value_at(part.range.from)));
        let or_nan = |value: &Option<f64>| value.unwrap_or(f64::NAN);
        match values.first() {
            Some(first) if values.iter().all(|value| value == first) => Split::Fixed(or_nan(first)),
            _ => Split::Changing(values.iter().map(or_nan).collect()),
        }
    }
}

/// The part of a bucket that lies in one segment. No constant changes within it.
pub(super) struct Part {
    /// The index of the segment.
    pub segment: usize,
    pub range: Range,
}

/// A widget's range, cut into segments wherever a constant changes inside a bucket. A change at the
/// edge of a bucket needs no cut.
pub(super) struct Timeline {
    pub range: Range,
    /// `None` if the whole range is one bucket.
    pub buckets: Option<Buckets>,
    pub segments: Vec<Range>,
}

impl Timeline {
    pub fn new(
        range: Range,
        buckets: Option<Buckets>,
        constants: &[&DatedConstant],
    ) -> Result<Self> {
        let is_edge = |at| {
            buckets
                .as_ref()
                .is_some_and(|buckets| buckets.containing(at).from == at)
        };
        let changes = constants
            .iter()
            .flat_map(|constant| &constant.changes)
            .map(|(at, _)| *at);
        let mut cuts = Vec::from_iter(
            changes.filter(|at| range.from < *at && *at < range.to && !is_edge(*at)),
        );
        cuts.sort();
        cuts.dedup();
        if cuts.len() > MAX_CUTS {
            return Err(Error::QueryTooLarge(format!(
                "a widget's constants change at most {MAX_CUTS} times inside its buckets; choose a shorter range"
            )));
        }
        let mut segments = Vec::new();
        let mut from = range.from;
        for to in cuts.into_iter().chain([range.to]) {
            segments.push(Range { from, to });
            from = to;
        }
        Ok(Self {
            range,
            buckets,
            segments,
        })
    }

    /// The start of the bucket that contains `at`.
    pub fn bucket_start(&self, at: Timestamp) -> Timestamp {
        self.buckets
            .as_ref()
            .map_or(self.range.from, |buckets| buckets.containing(at).from)
    }

    /// The start of every bucket.
    pub fn bucket_starts(&self) -> Vec<Timestamp> {
        match &self.buckets {
            Some(buckets) => buckets
                .overlapping(self.range)
                .map(|bucket| bucket.from)
                .collect(),
            None => vec![self.range.from],
        }
    }

    /// The parts of the bucket that starts at `start`, within the range.
    pub fn parts(&self, start: Timestamp) -> Vec<Part> {
        let bucket = self
            .buckets
            .as_ref()
            .map_or(self.range, |buckets| buckets.containing(start));
        let parts = self
            .segments
            .iter()
            .enumerate()
            .map(|(segment, range)| Part {
                segment,
                range: range.intersection(bucket),
            });
        parts.filter(|part| !part.range.is_empty()).collect()
    }
}
