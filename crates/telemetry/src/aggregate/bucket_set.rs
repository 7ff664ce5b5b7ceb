//! Summaries by bucket, of each thing on its own and then pooled.
//!
//! A thing that runs out of time or room stops at a whole bucket. The earliest such stop is the
//! horizon: all before it is complete, and the things still to come read no further.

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
/// Of one thing's summaries, and of the pool's. It is about four million values for percentiles.
const MAX_SUMMARY_BYTES: usize = 32 << 20;

pub(super) type Summaries = BTreeMap<String, Summary>;

/// What to work out, whichever the things and the range.
pub(super) struct AggregateSpec<'a> {
    /// `None` makes the whole range one bucket.
    pub buckets: Option<Buckets>,
    pub fields: &'a FieldFilter,
    pub plan: Plan,
    /// The most buckets that a reply can take.
    pub limit: usize,
}

/// What a reply must own up to.
#[derive(Default)]
pub(super) struct AggregateWarnings {
    rows: RowWarnings,
    pub with_text: BTreeSet<String>,
    intervals: IntervalWarnings,
}

impl AggregateWarnings {
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.intervals.merge(other.intervals);
    }

    pub fn into_messages(self) -> Vec<String> {
        let mut all = warnings::for_rows(self.rows);
        if !self.with_text.is_empty() {
            let fields = warnings::abbreviated_list(self.with_text);
            all.push(format!(
                "text and lists count only for count, first and last; there are some in {fields}"
            ));
        }
        all.extend(self.intervals.messages());
        all
    }
}

pub(super) struct BucketSet {
    /// By their start. All are whole.
    pub buckets: BTreeMap<Timestamp, Summaries>,
    pub complete_until: Timestamp,
    pub warnings: AggregateWarnings,
    weight: usize,
}

fn weight(summaries: &Summaries) -> usize {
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
            warnings: AggregateWarnings::default(),
            weight: 0,
        }
    }

    fn end_at(&mut self, horizon: Timestamp) {
        self.complete_until = self.complete_until.min(horizon);
        self.weight -= self
            .buckets
            .split_off(&self.complete_until)
            .values()
            .map(weight)
            .sum::<usize>();
    }

    /// Changes one bucket, and then gives up the last ones while there are too many.
    fn change(
        &mut self,
        start: Timestamp,
        limit: usize,
        change: impl FnOnce(&mut Summaries),
    ) -> Result<()> {
        let summaries = self.buckets.entry(start).or_default();
        let before = weight(summaries);
        change(summaries);
        self.weight = self.weight - before + weight(summaries);
        self.keep_within_limits(start, limit)
    }

    /// As [`Self::change`], without weighing the bucket's other fields again.
    fn add_share(
        &mut self,
        start: Timestamp,
        field: &str,
        share: &BucketIntervals<'_>,
        spec: &AggregateSpec<'_>,
    ) -> Result<()> {
        let summaries = self.buckets.entry(start).or_default();
        let before = summaries
            .get(field)
            .map_or(0, |summary| field.len() + summary.memory_size());
        let summary = summaries.entry(field.to_owned()).or_default();
        summary.add_intervals(share, &spec.plan);
        self.weight += field.len() + summary.memory_size() - before;
        self.keep_within_limits(start, spec.limit)
    }

    fn keep_within_limits(&mut self, changed: Timestamp, limit: usize) -> Result<()> {
        if self.buckets[&changed].len() > MAX_FIELDS {
            return Err(Error::QueryTooLarge(format!(
                "a bucket has over {MAX_FIELDS} fields; choose some with `fields`"
            )));
        }
        while (self.buckets.len() > limit || self.weight > MAX_SUMMARY_BYTES)
            && let Some((&last, _)) = self.buckets.last_key_value()
        {
            self.end_at(last);
        }
        Ok(())
    }

    fn merge(&mut self, other: Self, limit: usize) -> Result<()> {
        self.end_at(other.complete_until);
        self.warnings.merge(other.warnings);
        for (start, summaries) in other.buckets {
            if start < self.complete_until {
                self.change(start, limit, |pooled| {
                    summaries
                        .into_iter()
                        .for_each(|(name, summary)| pooled.entry(name).or_default().merge(summary));
                })?;
            }
        }
        Ok(())
    }
}

impl AggregateSpec<'_> {
    pub async fn compute_buckets(
        &self,
        things: &[&ThingReadings],
        range: Range,
    ) -> Result<BucketSet> {
        let mut pool = BucketSet::new(range);
        let horizon = Mutex::new(range.to);
        let mut turns = Vec::new();
        for (done, thing) in things.iter().enumerate() {
            turns.push(self.summarise_in_time_slice(thing, range, &horizon, things.len() - done));
        }
        // In order, so that sums of doubles come out the same each time.
        let mut parts = stream::iter(turns).buffered(CONCURRENT_THINGS);
        while let Some(part) = parts.try_next().await? {
            pool.merge(part, self.limit)?;
            *horizon.lock().unwrap_or_else(PoisonError::into_inner) = pool.complete_until;
            if pool.complete_until <= range.from {
                break;
            }
        }
        Ok(pool)
    }

    async fn summarise_in_time_slice(
        &self,
        thing: &ThingReadings,
        range: Range,
        horizon: &Mutex<Timestamp>,
        left: usize,
    ) -> Result<BucketSet> {
        let range = range.before(*horizon.lock().unwrap_or_else(PoisonError::into_inner));
        if thing.is_budget_spent() {
            return Ok(BucketSet::new(range.before(FIRST)));
        }
        // Boxed, because thousands of turns wait in a list.
        Box::pin(self.summarise(thing, range, time_slice_end(thing, left))).await
    }

    async fn summarise(
        &self,
        thing: &ThingReadings,
        range: Range,
        until: Timestamp,
    ) -> Result<BucketSet> {
        let kept = thing.retained_range();
        let mut scan = ReadingScan::new(thing, range.intersection(kept), Order::Asc, self.fields);
        let mut pool = BucketSet::new(range);
        let mut intervals = None;
        if self.plan.uses_intervals() {
            intervals = Some(
                Box::pin(IntervalReader::start(
                    thing,
                    range,
                    kept,
                    self.fields,
                    self.plan,
                ))
                .await?,
            );
        }
        // The start of the bucket that the scan has reached.
        let mut unfinished = FIRST;
        while unfinished < pool.complete_until
            && let Some((frame, rows)) = scan.next_frame().await?
        {
            unfinished = self
                .add_values(&mut pool, range, &frame, rows.clone())?
                .unwrap_or(unfinished);
            if let Some(intervals) = &mut intervals {
                let mut take = |field: &str, found: &[Interval]| {
                    self.add_intervals(&mut pool, range, field, found)
                };
                intervals.add(&frame, rows, &mut take).await?;
            }
            let has_whole_bucket = pool
                .buckets
                .keys()
                .next()
                .is_some_and(|first| *first < unfinished);
            if !scan.is_done()
                && (thing.is_budget_spent() || (has_whole_bucket && thing.budget_time() >= until))
            {
                pool.end_at(unfinished);
            }
        }
        if let Some(intervals) = intervals {
            let end = pool.complete_until;
            let mut take = |field: &str, found: &[Interval]| {
                self.add_intervals(&mut pool, range, field, found)
            };
            let notes = Box::pin(intervals.finish(end, &mut take)).await?;
            pool.warnings.intervals.merge(notes);
        }
        pool.warnings.rows = scan.row_warnings();
        Ok(pool)
    }

    fn bucket_containing(&self, nanos: i128, range: Range) -> Range {
        self.buckets
            .as_ref()
            .map_or(range, |buckets| buckets.containing(from_nanos(nanos)))
    }

    /// Returns the start of the last bucket that it came to.
    fn add_values(
        &self,
        pool: &mut BucketSet,
        range: Range,
        frame: &Frame,
        mut rows: ops::Range<usize>,
    ) -> Result<Option<Timestamp>> {
        let mut reached = None;
        while !rows.is_empty() {
            let bucket = self.bucket_containing(frame.times[rows.start], range);
            reached = Some(bucket.from);
            if pool.complete_until <= bucket.from {
                break;
            }
            let run = rows.start..frame.rows_in(bucket).end.min(rows.end);
            rows.start = run.end;
            let mut cells = frame.cells(run).peekable();
            if cells.peek().is_some() {
                pool.change(bucket.from, self.limit, |summaries| {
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

    fn add_intervals(
        &self,
        pool: &mut BucketSet,
        range: Range,
        field: &str,
        intervals: &[Interval],
    ) -> Result<()> {
        let bucket_containing = |nanos| self.bucket_containing(nanos, range).nanoseconds();
        for share in split_by_bucket(intervals, range.nanoseconds(), bucket_containing) {
            let start = from_nanos(share.bucket.start);
            if pool.complete_until <= start {
                break;
            }
            if share.is_estimate() {
                pool.warnings.intervals.estimated.insert(field.to_owned());
            }
            pool.add_share(start, field, &share, self)?;
        }
        Ok(())
    }
}
