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
    aggregate::{Interval, Plan, Share, Summary, split_by_bucket},
    bucket::Buckets,
    frame::Frame,
    time::{FIRST, from_nanos},
};
use shared::metrics::{History, Oddities, Order};
use store::{Error, Result};

use crate::{
    IntervalNotes, IntervalReader, Selection,
    fleet::{AT_ONCE, end_of_turn},
    scan::Scan,
    warnings,
};

const MOST_FIELDS: usize = 5_000;
/// Of one thing's summaries, and of the pool's. It is about four million values for percentiles.
const MOST_WEIGHT: usize = 32 << 20;

pub(super) type Summaries = BTreeMap<String, Summary>;

/// What to work out, whichever the things and the range.
pub(super) struct Recipe<'a> {
    /// `None` makes the whole range one bucket.
    pub buckets: Option<Buckets>,
    pub fields: &'a Selection,
    pub plan: Plan,
    /// The most buckets that a reply can take.
    pub limit: usize,
}

/// What a reply must own up to.
#[derive(Default)]
pub(super) struct Notes {
    oddities: Oddities,
    pub with_text: BTreeSet<String>,
    intervals: IntervalNotes,
}

impl Notes {
    pub fn merge(&mut self, other: Self) {
        self.oddities += other.oddities;
        self.intervals.merge(other.intervals);
    }

    pub fn warnings(self) -> Vec<String> {
        let mut all = warnings::of_rows(self.oddities);
        if !self.with_text.is_empty() {
            let fields = warnings::some_of(self.with_text);
            all.push(format!("text and lists count only for count, first and last; there are some in {fields}"));
        }
        all.extend(self.intervals.warnings());
        all
    }
}

pub(super) struct Pool {
    /// By their start. All are whole.
    pub buckets: BTreeMap<Timestamp, Summaries>,
    pub horizon: Timestamp,
    pub notes: Notes,
    weight: usize,
}

fn weight(summaries: &Summaries) -> usize {
    summaries.iter().map(|(name, summary)| name.len() + summary.weight()).sum()
}

impl Pool {
    fn new(range: Range) -> Self {
        Self { buckets: BTreeMap::new(), horizon: range.to, notes: Notes::default(), weight: 0 }
    }

    fn end_at(&mut self, horizon: Timestamp) {
        self.horizon = self.horizon.min(horizon);
        self.weight -= self.buckets.split_off(&self.horizon).values().map(weight).sum::<usize>();
    }

    /// Changes one bucket, and then gives up the last ones while there are too many.
    fn change(&mut self, start: Timestamp, limit: usize, change: impl FnOnce(&mut Summaries)) -> Result<()> {
        let summaries = self.buckets.entry(start).or_default();
        let before = weight(summaries);
        change(summaries);
        self.weight = self.weight - before + weight(summaries);
        self.keep_within_limits(start, limit)
    }

    /// As [`Self::change`], without weighing the bucket's other fields again.
    fn add_share(&mut self, start: Timestamp, field: &str, share: &Share<'_>, recipe: &Recipe<'_>) -> Result<()> {
        let summaries = self.buckets.entry(start).or_default();
        let before = summaries.get(field).map_or(0, |summary| field.len() + summary.weight());
        let summary = summaries.entry(field.to_owned()).or_default();
        summary.add_share(share, &recipe.plan);
        self.weight += field.len() + summary.weight() - before;
        self.keep_within_limits(start, recipe.limit)
    }

    fn keep_within_limits(&mut self, changed: Timestamp, limit: usize) -> Result<()> {
        if self.buckets[&changed].len() > MOST_FIELDS {
            return Err(Error::TooMuch(format!("a bucket has over {MOST_FIELDS} fields; choose some with `fields`")));
        }
        while (self.buckets.len() > limit || self.weight > MOST_WEIGHT)
            && let Some((&last, _)) = self.buckets.last_key_value()
        {
            self.end_at(last);
        }
        Ok(())
    }

    fn merge(&mut self, other: Self, limit: usize) -> Result<()> {
        self.end_at(other.horizon);
        self.notes.merge(other.notes);
        for (start, summaries) in other.buckets {
            if start < self.horizon {
                self.change(start, limit, |pooled| {
                    summaries.into_iter().for_each(|(name, summary)| pooled.entry(name).or_default().merge(summary));
                })?;
            }
        }
        Ok(())
    }
}

impl Recipe<'_> {
    pub async fn pool(&self, things: &[&History], range: Range) -> Result<Pool> {
        let (mut pool, horizon) = (Pool::new(range), Mutex::new(range.to));
        let mut turns = Vec::new();
        for (done, thing) in things.iter().enumerate() {
            turns.push(self.turn(thing, range, &horizon, things.len() - done));
        }
        // In order, so that sums of doubles come out the same each time.
        let mut parts = stream::iter(turns).buffered(AT_ONCE);
        while let Some(part) = parts.try_next().await? {
            pool.merge(part, self.limit)?;
            *horizon.lock().unwrap_or_else(PoisonError::into_inner) = pool.horizon;
            if pool.horizon <= range.from {
                break;
            }
        }
        Ok(pool)
    }

    async fn turn(&self, thing: &History, range: Range, horizon: &Mutex<Timestamp>, left: usize) -> Result<Pool> {
        let range = range.before(*horizon.lock().unwrap_or_else(PoisonError::into_inner));
        if thing.time_is_up() {
            return Ok(Pool::new(range.before(FIRST)));
        }
        // Boxed, because thousands of turns wait in a list.
        Box::pin(self.summarise(thing, range, end_of_turn(thing, left))).await
    }

    async fn summarise(&self, thing: &History, range: Range, until: Timestamp) -> Result<Pool> {
        let kept = thing.kept();
        let mut scan = Scan::new(thing, range.within(kept), Order::Asc, self.fields);
        let mut pool = Pool::new(range);
        let mut intervals = None;
        if self.plan.uses_intervals() {
            intervals = Some(Box::pin(IntervalReader::start(thing, range, kept, self.fields, self.plan)).await?);
        }
        // The start of the bucket that the scan has reached.
        let mut unfinished = FIRST;
        while unfinished < pool.horizon
            && let Some((frame, rows)) = scan.frame().await?
        {
            unfinished = self.add_values(&mut pool, range, &frame, rows.clone())?.unwrap_or(unfinished);
            if let Some(intervals) = &mut intervals {
                let mut take = |field: &str, found: &[Interval]| self.add_intervals(&mut pool, range, field, found);
                intervals.add(&frame, rows, &mut take).await?;
            }
            let has_whole_bucket = pool.buckets.keys().next().is_some_and(|first| *first < unfinished);
            if !scan.is_done() && (thing.time_is_up() || (has_whole_bucket && thing.work_time() >= until)) {
                pool.end_at(unfinished);
            }
        }
        if let Some(intervals) = intervals {
            let end = pool.horizon;
            let mut take = |field: &str, found: &[Interval]| self.add_intervals(&mut pool, range, field, found);
            let notes = Box::pin(intervals.finish(end, &mut take)).await?;
            pool.notes.intervals.merge(notes);
        }
        pool.notes.oddities = scan.oddities();
        Ok(pool)
    }

    fn bucket_containing(&self, nanos: i128, range: Range) -> Range {
        self.buckets.as_ref().map_or(range, |buckets| buckets.containing(from_nanos(nanos)))
    }

    /// Returns the start of the last bucket that it came to.
    fn add_values(
        &self,
        pool: &mut Pool,
        range: Range,
        frame: &Frame,
        mut rows: ops::Range<usize>,
    ) -> Result<Option<Timestamp>> {
        let mut reached = None;
        while !rows.is_empty() {
            let bucket = self.bucket_containing(frame.times[rows.start], range);
            reached = Some(bucket.from);
            if pool.horizon <= bucket.from {
                break;
            }
            let run = rows.start..frame.rows_in(bucket).end.min(rows.end);
            rows.start = run.end;
            let mut cells = frame.cells(run).peekable();
            if cells.peek().is_some() {
                pool.change(bucket.from, self.limit, |summaries| {
                    for (name, cells) in cells {
                        summaries.entry(name.clone()).or_default().add(&cells, &self.plan);
                    }
                })?;
            }
        }
        Ok(reached)
    }

    fn add_intervals(&self, pool: &mut Pool, range: Range, field: &str, intervals: &[Interval]) -> Result<()> {
        let bucket_containing = |nanos| self.bucket_containing(nanos, range).nanoseconds();
        for share in split_by_bucket(intervals, range.nanoseconds(), bucket_containing) {
            let start = from_nanos(share.bucket.start);
            if pool.horizon <= start {
                break;
            }
            if share.is_estimate() {
                pool.notes.intervals.estimated.insert(field.to_owned());
            }
            pool.add_share(start, field, &share, self)?;
        }
        Ok(())
    }
}
