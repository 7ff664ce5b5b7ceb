//! Summaries by bucket, of each thing on its own and then pooled.
//!
//! A thing that runs out of time or room stops at a whole bucket. The earliest such stop is the
//! horizon: all before it is complete, and the things still to come read no further.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Mutex, PoisonError},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use series::{
    Range,
    aggregate::{Plan, Summary},
    bucket::Buckets,
    time::{FIRST, from_nanos},
};
use shared::{
    Error, Result,
    metrics::{History, Oddities, Order},
};

use super::lookback::Lookback;
use crate::{
    Selection,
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
    without_past: BTreeSet<String>,
    /// The cursor cannot name all the buckets that `fill=previous` draws on.
    pub forgets: bool,
}

impl Notes {
    pub fn merge(&mut self, other: Self) {
        self.oddities += other.oddities;
        self.without_past.extend(other.without_past);
    }

    pub fn warnings(self) -> Vec<String> {
        let mut all = warnings::of_rows(self.oddities);
        for (names, what) in [
            (self.with_text, "text and lists count only for count, first and last; there are some in"),
            (
                self.without_past,
                "the 20,000 readings or 200,000 values before the range have none to pair the first with, for",
            ),
        ] {
            all.extend((!names.is_empty()).then(|| format!("{what} {}", warnings::some_of(names))));
        }
        let forgotten = "on later pages, `fill=previous` lacks the fields that were seen longest ago; choose `fields`";
        all.extend(self.forgets.then(|| forgotten.to_owned()));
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
        if summaries.len() > MOST_FIELDS {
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
        let mut scan = Scan::new(thing, range.within(thing.kept()), Order::Asc, self.fields);
        let mut lookback = Lookback::new(thing, thing.kept().before(range.from), self.fields, &self.plan);
        let (mut pool, mut trails, mut open) = (Pool::new(range), HashMap::new(), None::<Range>);
        'frames: while let Some((frame, mut rows)) = scan.frame().await? {
            if self.plan.pairs {
                for name in Vec::from_iter(frame.cells(rows.clone()).map(|(name, _)| name)) {
                    if !trails.contains_key(name) {
                        trails.insert(name.clone(), lookback.trail(name).await?);
                    }
                }
            }
            while !rows.is_empty() {
                let at = from_nanos(frame.times[rows.start]);
                let next = || self.buckets.as_ref().map_or(range, |buckets| buckets.containing(at));
                let bucket = *open.insert(open.filter(|open| open.contains(at)).unwrap_or_else(next));
                let run = rows.start..frame.rows_in(bucket).end.min(rows.end);
                rows.start = run.end;
                let mut cells = frame.cells(run).peekable();
                if cells.peek().is_some() {
                    pool.change(bucket.from, self.limit, |summaries| {
                        for (name, cells) in cells {
                            summaries.entry(name.clone()).or_default().add(&cells, &self.plan, trails.get_mut(name));
                        }
                    })?;
                }
                if pool.horizon <= bucket.from {
                    break 'frames;
                }
            }
            let unfinished = open.map_or(FIRST, |open| open.from);
            let has_whole_bucket = pool.buckets.keys().next().is_some_and(|first| *first < unfinished);
            if !scan.is_done() && (thing.time_is_up() || (has_whole_bucket && thing.now() >= until)) {
                pool.end_at(unfinished);
                break;
            }
        }
        pool.notes = Notes { oddities: scan.oddities(), without_past: lookback.unknown, ..Notes::default() };
        Ok(pool)
    }
}
