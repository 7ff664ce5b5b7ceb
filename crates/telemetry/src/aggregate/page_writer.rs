//! Hands the computed buckets to the reply, and works out where the next page starts.

use jiff::Timestamp;
use series::{
    Range,
    aggregate::Summary,
    time::{FIRST, from_nanos},
};

use super::{
    bucket_set::{AggregateSpec, AggregateWarnings, BucketSet, Summaries},
    fill::Fill,
    group::Group,
    query::{AggregateCursor, AggregateQuery, Bucket},
};

/// Receives a bucket, and returns `false` if the page has no room for it.
pub(super) type TakeBucket<'a> = dyn FnMut(&Bucket<'_>) -> bool + Send + 'a;

/// Writes the groups of one page to `take`.
pub(super) struct PageWriter<'a, 'b> {
    query: &'a AggregateQuery,
    spec: &'a AggregateSpec<'a>,
    take: &'a mut TakeBucket<'b>,
    taken: usize,
    /// Whether the next page would start later than this page did.
    pub has_progressed: bool,
    pub warnings: AggregateWarnings,
}

impl<'a, 'b> PageWriter<'a, 'b> {
    pub fn new(
        query: &'a AggregateQuery,
        spec: &'a AggregateSpec<'a>,
        take: &'a mut TakeBucket<'b>,
    ) -> Self {
        Self {
            query,
            spec,
            take,
            taken: 0,
            has_progressed: false,
            warnings: AggregateWarnings::default(),
        }
    }

    /// Returns where the next page starts, if the group does not end on this page. `whole` is the
    /// range of the whole query.
    pub fn write(&mut self, group: Group<'_>, whole: Range) -> Option<AggregateCursor> {
        let Group {
            key,
            range,
            buckets: mut bucket_set,
            mut filler,
        } = group;
        self.warnings
            .merge(std::mem::take(&mut bucket_set.warnings));
        let cursor_at = |from| AggregateCursor {
            group: key.iter().map(|part| part.map(str::to_owned)).collect(),
            from,
            ..AggregateCursor::start_of(whole)
        };
        for start in self.bucket_starts(&bucket_set, range) {
            let summaries = bucket_set.buckets.remove(&start).unwrap_or_default();
            self.note_non_numeric_fields(&summaries);
            let bucket = Bucket {
                group: key,
                start: self.shown_start(start, &summaries, bucket_set.first_interval_time),
                latest_at: summaries
                    .values()
                    .filter_map(Summary::last_time)
                    .max()
                    .map(from_nanos),
                values: filler.values(summaries),
            };
            if !bucket.values.is_empty() || self.query.fill != Fill::None {
                if self.taken == self.query.limit || !(self.take)(&bucket) {
                    return Some(cursor_at(start));
                }
                self.taken += 1;
            }
            self.has_progressed = true;
        }
        if bucket_set.complete_until < range.to {
            return Some(cursor_at(bucket_set.complete_until));
        }
        self.has_progressed = true;
        None
    }

    /// The starts of the buckets to write. With a fill, that includes the empty buckets.
    fn bucket_starts(&self, bucket_set: &BucketSet, range: Range) -> Vec<Timestamp> {
        let complete = range.before(bucket_set.complete_until);
        let has_fill = self.query.fill != Fill::None;
        match &self.spec.buckets {
            Some(buckets) if has_fill => buckets
                .overlapping(complete)
                .map(|bucket| bucket.from)
                .collect(),
            None if has_fill && complete == range && range.from != FIRST => vec![range.from],
            _ => bucket_set.buckets.keys().copied().collect(),
        }
    }

    /// A single bucket without a `from` is shown as starting at its first reading. If it has no
    /// reading, as when all lie outside the windows of `during`, it starts with its first interval.
    fn shown_start(
        &self,
        start: Timestamp,
        summaries: &Summaries,
        first_interval_time: Option<i128>,
    ) -> Timestamp {
        if self.spec.buckets.is_some() || start != FIRST {
            return start;
        }
        let first = summaries.values().filter_map(Summary::first_time).min();
        first.or(first_interval_time).map_or(start, from_nanos)
    }

    fn note_non_numeric_fields(&mut self, summaries: &Summaries) {
        let functions = &self.query.functions;
        if !functions.iter().any(|function| function.needs_numbers()) {
            return;
        }
        for (field, summary) in summaries {
            if summary.non_numeric_count() > 0 {
                self.warnings.non_numeric_fields.insert(field.clone());
            }
        }
    }
}
