//! Summarises each thing's readings by bucket, and then combines the summaries of the things.
//!
//! A thing that runs out of time or memory stops at the edge of a bucket. The earliest such stop is
//! the cut-off: all buckets before it are complete, and later things read no further.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops,
    sync::{Mutex, PoisonError},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use series::{
    Range,
    aggregate::{BucketIntervals, Interval, Plan, Summary, split_by_bucket},
    bucket::Buckets,
    frame::Frame,
    time::{FIRST, from_nanos},
    weekly::Schedule,
};
use shared::metrics::{Order, RowWarnings, ThingReadings};
use store::{Error, Result};

use crate::{
    FieldFilter, IntervalReader, IntervalWarnings,
    scan::ReadingScan,
    thing_set::{CONCURRENT_THINGS, time_slice_end},
    warnings,
};

const MAX_FIELDS: usize = 5_000;
/// The memory limit for one thing's summaries, and for the combined summaries. For percentiles, it
/// is about four million values.
const MAX_SUMMARY_BYTES: usize = 32 << 20;

/// How many weekly windows one thing's intervals can be split into, over all fields. Splitting reads
/// nothing, so the request's budget would not stop it for two values that are centuries apart.
const MAX_WINDOWS: usize = 1_000_000;

/// One bucket's summary of each field.
pub(super) type Summaries = BTreeMap<String, Summary>;

/// What to compute. It is the same for every thing and range of a query.
pub(super) struct AggregateSpec<'a> {
    /// `None` makes the whole range one bucket.
    pub buckets: Option<Buckets>,
    /// The times that count. `None` if all times count.
    pub schedule: Option<&'a Schedule>,
    pub fields: &'a FieldFilter,
    pub plan: Plan,
    /// The maximum number of buckets in a reply.
    pub limit: usize,
}

/// The warnings that an aggregate's reply must carry.
#[derive(Default)]
pub(super) struct AggregateWarnings {
    rows: RowWarnings,
    /// The fields with text or lists, which numeric functions skip.
    pub non_numeric_fields: BTreeSet<String>,
    intervals: IntervalWarnings,
}

impl AggregateWarnings {
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.intervals.merge(other.intervals);
    }

    pub fn into_messages(self) -> Vec<String> {
        let mut messages = warnings::for_rows(self.rows);
        if !self.non_numeric_fields.is_empty() {
            let fields = warnings::abbreviated_list(self.non_numeric_fields);
            messages.push(format!(
                "text and lists count only for count, first and last; there are some in {fields}"
            ));
        }
        messages.extend(self.intervals.messages());
        messages
    }
}

/// The summaries of one thing or of a group of things, within the limits of a reply.
pub(super) struct BucketSet {
    /// The buckets by their start. Every bucket is complete once the scan has ended.
    pub buckets: BTreeMap<Timestamp, Summaries>,
    /// The cut-off. Buckets from this time on are left for the next page.
    pub complete_until: Timestamp,
    /// The first time that an interval covers in any bucket, in nanoseconds since 1970.
    pub first_interval_time: Option<i128>,
    pub warnings: AggregateWarnings,
    memory_size: usize,
    /// How many weekly windows the intervals have been split into.
    window_count: usize,
}

fn memory_size(summaries: &Summaries) -> usize {
    summaries
        .iter()
        .map(|(name, summary)| name.len() + summary.memory_size())
        .sum()
}

impl BucketSet {
    fn new(range: Range) -> Self {
        Self {
            buckets: BTreeMap::new(),
            complete_until: range.to,
            first_interval_time: None,
            warnings: AggregateWarnings::default(),
            memory_size: 0,
            window_count: 0,
        }
    }

    /// Moves the cut-off back, and drops the buckets that start at or after it.
    fn end_at(&mut self, cutoff: Timestamp) {
        self.complete_until = self.complete_until.min(cutoff);
        self.memory_size -= self
            .buckets
            .split_off(&self.complete_until)
            .values()
            .map(memory_size)
            .sum::<usize>();
    }

    /// Updates one bucket, and then drops the last buckets while the set is over its limits.
    fn update(
        &mut self,
        start: Timestamp,
        limit: usize,
        update: impl FnOnce(&mut Summaries),
    ) -> Result<()> {
        let summaries = self.buckets.entry(start).or_default();
        let before = memory_size(summaries);
        update(summaries);
        self.memory_size = self.memory_size - before + memory_size(summaries);
        self.keep_within_limits(start, limit)
    }

    /// Like [`Self::update`] for one field, without measuring the bucket's other fields again.
    fn add_bucket_intervals(
        &mut self,
        start: Timestamp,
        field: &str,
        intervals_in_bucket: &BucketIntervals<'_>,
        spec: &AggregateSpec<'_>,
    ) -> Result<()> {
        self.note_interval_time(intervals_in_bucket.first_time());
        let summaries = self.buckets.entry(start).or_default();
        let before = summaries
            .get(field)
            .map_or(0, |summary| field.len() + summary.memory_size());
        let summary = summaries.entry(field.to_owned()).or_default();
        summary.add_intervals(intervals_in_bucket, &spec.plan);
        self.memory_size += field.len() + summary.memory_size() - before;
        self.keep_within_limits(start, spec.limit)
    }

    fn note_interval_time(&mut self, time: i128) {
        let first = self.first_interval_time.unwrap_or(time);
        self.first_interval_time = Some(first.min(time));
    }

    fn count_window(&mut self) -> Result<()> {
        self.window_count += 1;
        if self.window_count > MAX_WINDOWS {
            return Err(Error::QueryTooLarge(format!(
                "`during` splits a thing's fields into over {MAX_WINDOWS} windows; ask for a shorter range \
                 or fewer `fields`"
            )));
        }
        Ok(())
    }

    fn keep_within_limits(&mut self, changed: Timestamp, limit: usize) -> Result<()> {
        if self.buckets[&changed].len() > MAX_FIELDS {
            return Err(Error::QueryTooLarge(format!(
                "a bucket has over {MAX_FIELDS} fields; choose some with `fields`"
            )));
        }
        while (self.buckets.len() > limit || self.memory_size > MAX_SUMMARY_BYTES)
            && let Some((&last, _)) = self.buckets.last_key_value()
        {
            self.end_at(last);
        }
        Ok(())
    }

    fn merge(&mut self, other: Self, limit: usize) -> Result<()> {
        self.end_at(other.complete_until);
        if let Some(time) = other.first_interval_time {
            self.note_interval_time(time);
        }
        self.warnings.merge(other.warnings);
        for (start, summaries) in other.buckets {
            if start < self.complete_until {
                self.update(start, limit, |combined| {
                    summaries.into_iter().for_each(|(name, summary)| {
                        combined.entry(name).or_default().merge(summary)
                    });
                })?;
            }
        }
        Ok(())
    }
}

impl AggregateSpec<'_> {
    /// The combined summaries of the things, for as much of `range` as time and memory allow.
    pub async fn compute_buckets(
        &self,
        things: &[&ThingReadings],
        range: Range,
    ) -> Result<BucketSet> {
        let mut bucket_set = BucketSet::new(range);
        let cutoff = Mutex::new(range.to);
        let mut tasks = Vec::new();
        for (done, thing) in things.iter().enumerate() {
            tasks.push(self.summarise_in_time_slice(thing, range, &cutoff, things.len() - done));
        }
        // Merge in the order of the things, so that floating-point sums are the same each time.
        let mut parts = stream::iter(tasks).buffered(CONCURRENT_THINGS);
        while let Some(part) = parts.try_next().await? {
            bucket_set.merge(part, self.limit)?;
            *cutoff.lock().unwrap_or_else(PoisonError::into_inner) = bucket_set.complete_until;
            if bucket_set.complete_until <= range.from {
                break;
            }
        }
        Ok(bucket_set)
    }

    async fn summarise_in_time_slice(
        &self,
        thing: &ThingReadings,
        range: Range,
        cutoff: &Mutex<Timestamp>,
        things_left: usize,
    ) -> Result<BucketSet> {
        let range = range.before(*cutoff.lock().unwrap_or_else(PoisonError::into_inner));
        if thing.is_budget_spent() {
            return Ok(BucketSet::new(range.before(FIRST)));
        }
        // Boxed, because thousands of these futures can wait in a list.
        Box::pin(self.summarise(thing, range, time_slice_end(thing, things_left))).await
    }

    /// Summarises one thing. After `until`, it stops as soon as it has a complete bucket.
    async fn summarise(
        &self,
        thing: &ThingReadings,
        range: Range,
        until: Timestamp,
    ) -> Result<BucketSet> {
        let retained = thing.retained_range();
        let mut scan =
            ReadingScan::new(thing, range.intersection(retained), Order::Asc, self.fields);
        let mut bucket_set = BucketSet::new(range);
        let mut intervals = None;
        if self.plan.uses_intervals() {
            intervals = Some(
                Box::pin(IntervalReader::start(
                    thing,
                    range,
                    retained,
                    self.fields,
                    self.plan,
                ))
                .await?,
            );
        }
        // The start of the bucket that the scan has reached.
        let mut current_start = FIRST;
        while current_start < bucket_set.complete_until
            && let Some((frame, rows)) = scan.next_frame().await?
        {
            current_start = self
                .add_values(&mut bucket_set, range, &frame, rows.clone())?
                .unwrap_or(current_start);
            if let Some(intervals) = &mut intervals {
                let mut take = |field: &str, found: &[Interval]| {
                    self.add_intervals(&mut bucket_set, range, field, found)
                };
                intervals.add(&frame, rows, &mut take).await?;
            }
            let has_whole_bucket = bucket_set
                .buckets
                .keys()
                .next()
                .is_some_and(|first| *first < current_start);
            if !scan.is_done()
                && (thing.is_budget_spent() || (has_whole_bucket && thing.budget_time() >= until))
            {
                bucket_set.end_at(current_start);
            }
        }
        if let Some(intervals) = intervals {
            let end = bucket_set.complete_until;
            let mut take = |field: &str, found: &[Interval]| {
                self.add_intervals(&mut bucket_set, range, field, found)
            };
            let interval_warnings = Box::pin(intervals.finish(end, &mut take)).await?;
            bucket_set.warnings.intervals.merge(interval_warnings);
        }
        bucket_set.warnings.rows = scan.row_warnings();
        Ok(bucket_set)
    }

    fn bucket_containing(&self, nanos: i128, range: Range) -> Range {
        self.buckets
            .as_ref()
            .map_or(range, |buckets| buckets.containing(from_nanos(nanos)))
    }

    /// Adds the rows to their buckets. Returns the start of the last bucket that it reached.
    fn add_values(
        &self,
        bucket_set: &mut BucketSet,
        range: Range,
        frame: &Frame,
        mut rows: ops::Range<usize>,
    ) -> Result<Option<Timestamp>> {
        let mut reached = None;
        while !rows.is_empty() {
            let bucket = self.bucket_containing(frame.times[rows.start], range);
            reached = Some(bucket.from);
            if bucket_set.complete_until <= bucket.from {
                break;
            }
            let stretch = self
                .schedule
                .map(|schedule| schedule.stretch_from(from_nanos(frame.times[rows.start])));
            let part = stretch.map_or(bucket, |stretch| bucket.before(stretch.end));
            let run = rows.start..frame.rows_in(part).end.min(rows.end);
            rows.start = run.end;
            let mut cells = frame.cells(run).peekable();
            if stretch.is_none_or(|stretch| stretch.is_open) && cells.peek().is_some() {
                bucket_set.update(bucket.from, self.limit, |summaries| {
                    for (name, cells) in cells {
                        summaries
                            .entry(name.clone())
                            .or_default()
                            .add(&cells, &self.plan);
                    }
                })?;
            }
        }
        Ok(reached)
    }

    /// Adds the parts of the intervals that count.
    fn add_intervals(
        &self,
        bucket_set: &mut BucketSet,
        range: Range,
        field: &str,
        intervals: &[Interval],
    ) -> Result<()> {
        let Some(schedule) = self.schedule else {
            return self.add_intervals_within(bucket_set, range, None, field, intervals);
        };
        let Some((first, last)) = intervals.first().zip(intervals.last()) else {
            return Ok(());
        };
        let end = from_nanos(last.span().end).min(range.to);
        let mut from = from_nanos(first.span().start).max(range.from);
        while from < end.min(bucket_set.complete_until) {
            let stretch = schedule.stretch_from(from);
            if stretch.is_open {
                bucket_set.count_window()?;
                let window = Range {
                    from,
                    to: stretch.end,
                };
                self.add_intervals_within(bucket_set, range, Some(window), field, intervals)?;
            }
            from = stretch.end;
        }
        Ok(())
    }

    /// Adds the intervals to their buckets. With a `window`, only their parts within it are added.
    fn add_intervals_within(
        &self,
        bucket_set: &mut BucketSet,
        range: Range,
        window: Option<Range>,
        field: &str,
        intervals: &[Interval],
    ) -> Result<()> {
        let clip = |span: Range| window.map_or(span, |window| span.intersection(window));
        let bucket_containing = |nanos| clip(self.bucket_containing(nanos, range)).nanoseconds();
        for intervals_in_bucket in
            split_by_bucket(intervals, clip(range).nanoseconds(), bucket_containing)
        {
            let clipped_start = intervals_in_bucket.bucket.start;
            let start = match window {
                Some(_) => self.bucket_containing(clipped_start, range).from,
                None => from_nanos(clipped_start),
            };
            if bucket_set.complete_until <= start {
                break;
            }
            if intervals_in_bucket.is_estimate() {
                bucket_set
                    .warnings
                    .intervals
                    .estimated
                    .insert(field.to_owned());
            }
            bucket_set.add_bucket_intervals(start, field, &intervals_in_bucket, self)?;
        }
        Ok(())
    }
}
