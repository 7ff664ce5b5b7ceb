//! Readings in a range, of one thing or of many, by time and then by thing.
//!
//! Each source offers its readings to one page, which keeps the earliest. Once that is full, its
//! horizon tells the other sources where to stop, so each reads little more than it contributes.

mod by_thing;

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{Range, Reading, time::from_nanos};
use shared::{
    access::{Access, View},
    metrics::{Order, RowWarnings, ThingReadings},
};
use store::{Error, Result};

use crate::{
    FieldFilter, PageInfo, ROWS_PER_PAGE, ThingFilter, ThingSet,
    scan::ReadingScan,
    thing_set::{CONCURRENT_THINGS, time_slice_end},
    time_index::{IndexedRow, TimeIndexShard, time_index_shards, unindexed_things},
    warnings,
};

pub use self::by_thing::range_by_thing;

/// About what a reply holds. Whatever is read beyond that is read again for the next page.
const MAX_BYTES: usize = 4 << 20;

/// What is left of a range.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RangeCursor {
    pub range: Range,
    /// By time, the things before this one are done at the range's first instant. By thing, they are done altogether.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub thing: String,
    /// By thing: what is left of the range for `thing`, unless that is done too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rest: Option<Range>,
}

pub struct RangeQuery {
    pub start: RangeCursor,
    pub order: Order,
    pub fields: FieldFilter,
    pub limit: usize,
}

/// Is handed each reading with its thing, and says whether the reply had room for it.
type Take<'a> = &'a mut (dyn FnMut(&str, &Reading) -> bool + Send);

/// The time in nanoseconds, negative for newest first, and the thing.
type Rank = (i128, String);

impl RangeQuery {
    /// A reading that has none of the selected fields is left out.
    fn wants(&self, reading: &Reading) -> bool {
        self.fields.is_all() || !reading.fields.is_empty()
    }

    fn rank(&self, at: Timestamp) -> i128 {
        if self.order == Order::Asc {
            at.as_nanosecond()
        } else {
            -at.as_nanosecond()
        }
    }

    fn first_rank(&self) -> Rank {
        let RangeCursor { range, thing, .. } = &self.start;
        (
            if self.order == Order::Asc {
                self.rank(range.from)
            } else {
                self.rank(range.to) + 1
            },
            thing.clone(),
        )
    }

    /// The parts of the range before a rank's instant, and from it on.
    fn split(&self, time: i128) -> (Range, Range) {
        let range = self.start.range;
        let cut = from_nanos(if self.order == Order::Asc {
            time
        } else {
            1 - time
        });
        let earlier = range.before(cut);
        let later = range.since(cut);
        if self.order == Order::Asc {
            (earlier, later)
        } else {
            (later, earlier)
        }
    }
}

struct Page<'a> {
    query: &'a RangeQuery,
    readings: BTreeMap<Rank, Reading>,
    bytes: usize,
    /// From here on, readings are left for the next page.
    horizon: Option<Rank>,
    oddities: RowWarnings,
}

fn lock<'a, 'b>(page: &'a Mutex<Page<'b>>) -> MutexGuard<'a, Page<'b>> {
    page.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Page<'a> {
    fn new(query: &'a RangeQuery) -> Mutex<Self> {
        Mutex::new(Self {
            query,
            readings: BTreeMap::new(),
            bytes: 0,
            horizon: None,
            oddities: RowWarnings::default(),
        })
    }

    fn offer(&mut self, thing: &str, reading: Reading) {
        let rank = (self.query.rank(reading.at), thing.to_owned());
        let is_wanted = self.query.wants(&reading);
        if is_wanted
            && rank >= self.query.first_rank()
            && self.horizon.as_ref().is_none_or(|horizon| rank < *horizon)
        {
            self.bytes += reading.stored_size();
            self.readings.insert(rank, reading);
        }
        while (self.readings.len() > self.query.limit
            || (self.bytes > MAX_BYTES && self.readings.len() > 1))
            && let Some((rank, dropped)) = self.readings.pop_last()
        {
            (self.bytes, self.horizon) = (self.bytes - dropped.stored_size(), Some(rank));
        }
    }

    /// Merges the row with any other of its thing and instant.
    fn offer_indexed(
        &mut self,
        IndexedRow {
            thing,
            mut reading,
            has_standard_key: is_ours,
        }: IndexedRow,
    ) {
        if let Some(held) = self
            .readings
            .remove(&(self.query.rank(reading.at), thing.to_string()))
        {
            self.bytes -= held.stored_size();
            for (name, value) in held.fields {
                if !is_ours || !reading.fields.contains_key(&name) {
                    reading.fields.insert(name, value);
                }
            }
        }
        self.offer(&thing, reading);
    }

    /// A source has offered all that it has before the instant `time`. Returns whether it should go on.
    fn goes_on(&mut self, time: i128, is_late: bool) -> bool {
        if self
            .horizon
            .as_ref()
            .is_some_and(|(horizon, _)| *horizon < time)
        {
            return false;
        }
        // With a selection, the next reading of interest may be far off: a full page does not wait for it.
        let is_full = self.readings.len() == self.query.limit
            && self
                .readings
                .last_key_value()
                .is_some_and(|((last, _), _)| *last < time && !self.query.fields.is_all());
        let stops = is_full || (is_late && time > self.query.first_rank().0);
        if stops {
            self.horizon = Some((time, String::new()));
        }
        !stops
    }

    fn finish(self, take: Take<'_>) -> PageInfo<RangeCursor> {
        let mut horizon = self.horizon;
        for (rank, reading) in self.readings {
            if horizon.as_ref().is_some_and(|horizon| rank >= *horizon) {
                break;
            }
            if !take(&rank.1, &reading) {
                horizon = Some(rank);
            }
        }
        let next = horizon.map(|(time, thing)| RangeCursor {
            range: self.query.split(time).1,
            thing,
            rest: None,
        });
        PageInfo {
            next,
            warnings: warnings::for_rows(self.oddities),
        }
    }
}

/// Goes on until `take` declines a reading, the limit is reached or time is up.
pub async fn range(
    thing_set: &ThingSet,
    query: &RangeQuery,
    take: Take<'_>,
) -> Result<PageInfo<RangeCursor>> {
    let page = Page::new(query);
    read_each(&thing_set.things, &page).await?;
    let mut ending = page
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .finish(take);
    ending.warnings.extend(thing_set.warnings.iter().cloned());
    Ok(ending)
}

async fn read_each(things: &[ThingReadings], page: &Mutex<Page<'_>>) -> Result<()> {
    let reads: Vec<_> = things
        .iter()
        .enumerate()
        .map(|(done, thing)| read(thing, page, done, things.len()))
        .collect();
    stream::iter(reads)
        .buffer_unordered(CONCURRENT_THINGS)
        .try_collect()
        .await
}

async fn read(
    thing: &ThingReadings,
    page: &Mutex<Page<'_>>,
    done: usize,
    count: usize,
) -> Result<()> {
    if done >= CONCURRENT_THINGS && thing.is_budget_spent() {
        return Err(Error::QueryTooLarge(format!(
            "only {done} of {count} things could be read in time; add `by=thing`, select fewer with `things` or `label`, \
             or read a domain that has `time_index` with `via=time_index`"
        )));
    }
    let (query, horizon) = {
        let page = lock(page);
        (page.query, page.horizon.clone())
    };
    let range = horizon.map_or(query.start.range, |(time, _)| query.split(time + 1).0);
    let mut scan = Box::new(ReadingScan::new(
        thing,
        range.intersection(thing.retained_range()),
        query.order,
        &query.fields,
    ));
    let until = time_slice_end(thing, count - done);
    let mut want = query.limit.div_ceil(count).min(ROWS_PER_PAGE);
    let mut reached = query.first_rank().0;
    let mut read = 0;
    while let Some(readings) = Box::pin(scan.next_readings(want)).await? {
        let mut page = lock(page);
        read += readings.len();
        for reading in readings {
            reached = query.rank(reading.at) + 1;
            page.offer(&thing.thing().thing, reading);
        }
        if scan.is_done() || !page.goes_on(reached, thing.budget_time() >= until) {
            break;
        }
        let lacking = if query.fields.is_all() {
            query.limit.saturating_sub(read).max(16)
        } else {
            ROWS_PER_PAGE
        };
        want = (want * 4).min(lacking).min(ROWS_PER_PAGE);
    }
    lock(page).oddities += scan.row_warnings();
    Ok(())
}

/// As [`range`], from the time index, at a cost that does not grow with the number of things.
pub async fn range_by_index(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    query: &RangeQuery,
    take: Take<'_>,
) -> Result<PageInfo<RangeCursor>> {
    let page = Page::new(query);
    let beside = unindexed_things(access, thing_filter).await?;
    let slots = time_index_shards(
        access,
        thing_filter,
        &beside,
        query.start.range,
        query.order,
    );
    let want = query.limit.div_ceil(slots.len().max(1)) + 1;
    let reads: Vec<_> = slots
        .into_iter()
        .map(|slot| read_slot(access, slot, &page, want))
        .collect();
    try_join_all(reads).await?;
    read_each(&beside, &page).await?;
    let mut ending = page
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .finish(take);
    if !thing_filter.names.is_empty() {
        ending
            .warnings
            .extend(ThingSet::select(access, thing_filter).await?.warnings);
    }
    Ok(ending)
}

async fn read_slot(
    access: &Access<View>,
    mut slot: TimeIndexShard<'_>,
    page: &Mutex<Page<'_>>,
    mut want: usize,
) -> Result<()> {
    loop {
        let readings = slot.next(want).await?;
        let mut page = lock(page);
        let query = page.query;
        for mut row in readings {
            row.reading
                .fields
                .retain(|name, _| query.fields.matches(name));
            page.offer_indexed(row);
        }
        if slot
            .reached
            .is_none_or(|reached| !page.goes_on(query.rank(reached), access.is_budget_spent()))
        {
            return Ok(());
        }
        want = (want * 2).min(ROWS_PER_PAGE);
    }
}
