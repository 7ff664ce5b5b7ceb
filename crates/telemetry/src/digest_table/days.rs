//! Stores day blocks.
//!
//! The item `day#DATE` is first a build's claim on the day, and then the block or its first part.
//! Further parts are `day#DATE#N`. Every item has the random id of its build, so parts of two
//! builds are never combined.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use series::{Day, Range};
use sha2::{Digest, Sha256};
use shared::{
    jobs,
    metrics::{Order, ThingReadings},
};
use store::{
    Condition, Item, Key, Query, Result, SortKeyCondition, Write, bytes, get_bytes, get_number,
    number, random_id,
    schema::{EXPIRES, Table},
    text,
};

use super::{Digests, PackDays, handle::day_of};

/// Writers treat a day as closed this much earlier than builders do, because a builder's clock may
/// be ahead. A rebuild also waits this long, so that it covers further late writes.
pub const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(60);
/// The builds of a day that has just closed are spread over this many seconds.
pub const BUILD_JITTER_SECONDS: u16 = 4 * 3_600;
/// DynamoDB limits an item to 400 KB, and a transaction to 4 MB.
const PART_BYTES: usize = 380_000;
const MAX_PARTS: usize = 10;

const CLAIM_TTL_SECONDS: i64 = 86_400;

const BUILD: &str = "build";
/// The number of parts of the block: 0 if the day stays in rows, and absent in a claim.
const PARTS: &str = "parts";
const DATA: &str = "data";

fn sort_key(day: Day, part: usize) -> String {
    if part == 0 {
        format!("day#{day}")
    } else {
        format!("day#{day}#{part}")
    }
}

/// What the digests table holds for a day.
#[derive(Debug)]
pub enum DayContent {
    /// There is only a claim, or some parts of the block are missing.
    Missing,
    /// A build found that the day cannot be stored as a block, so queries must read its rows.
    RowsOnly,
    Block(Vec<u8>),
}

/// A day that has at least one item in the digests table.
#[derive(Debug)]
pub struct StoredDay {
    pub day: Day,
    pub content: DayContent,
    build: Option<AttributeValue>,
}

/// The result of [`stored_days`].
pub struct DayPage {
    pub days: Vec<StoredDay>,
    /// The part of the range that this page does not cover.
    pub remaining: Range,
}

/// The right to write a day's block, until the day is invalidated or claimed again.
pub struct BuildClaim {
    day: Day,
    build: AttributeValue,
}

/// Whether a build left the day with a new block.
#[derive(PartialEq, Eq)]
pub enum BuildOutcome {
    BlockStored,
    /// The build lost its claim, or the day stays in rows.
    NoBlock,
}

impl StoredDay {
    fn from_items(day: Day, items: &[Item]) -> Self {
        let find = |part| {
            items
                .iter()
                .find(|item| Key::from_item(Table::Digests, item).sort == sort_key(day, part))
        };
        let build = find(0).and_then(|head| head.get(BUILD));
        let part = |part| get_bytes(find(part).filter(|item| item.get(BUILD) == build)?, DATA);
        let content = match find(0).and_then(|head| get_number::<usize>(head, PARTS)) {
            None => DayContent::Missing,
            Some(0) => DayContent::RowsOnly,
            Some(parts) => {
                let parts: Option<Vec<_>> = (0..parts).map(part).collect();
                parts.map_or(DayContent::Missing, |parts| {
                    DayContent::Block(parts.concat())
                })
            }
        };
        Self {
            day,
            content,
            build: build.cloned(),
        }
    }
}

/// The query for the items of every day that overlaps `range`. The range must not be empty.
fn day_query(thing_readings: &ThingReadings, range: Range) -> Query {
    let sort = SortKeyCondition::Between(
        sort_key(Day::of(range.from), 0),
        sort_key(Day::before(range.to), MAX_PARTS - 1),
    );
    Query {
        sort,
        ..Query::new(Table::Digests, thing_readings.key().as_str())
    }
}

/// Reads up to `limit` items of the days of `range`, in the given order, with a consistent read.
pub async fn stored_days(
    thing_readings: &ThingReadings,
    range: Range,
    order: Order,
    limit: usize,
) -> Result<DayPage> {
    let mut query = Query {
        backward: order == Order::Desc,
        limit,
        ..day_query(thing_readings, range)
    };
    let mut by_day = BTreeMap::<Day, Vec<Item>>::new();
    let last_day = loop {
        let page = thing_readings.store().query(&query).await?;
        for item in page.items {
            if let Some(day) = day_of(&Key::from_item(Table::Digests, &item).sort) {
                by_day.entry(day).or_default().push(item);
            }
        }
        let Some(last_key) = page.next else {
            break None;
        };
        if let Some(day) = day_of(&Key::from_item(Table::Digests, &last_key).sort) {
            break Some(day);
        }
        // The page ended on an item that belongs to no day, so it does not say where to resume.
        query.after = Some(last_key);
    };
    let mut days = Vec::new();
    for (day, items) in by_day {
        let mut stored = StoredDay::from_items(day, &items);
        // The page may have ended between two parts of a block.
        if Some(day) == last_day && matches!(stored.content, DayContent::Missing) {
            let whole_day = day_query(thing_readings, day.range());
            let items = thing_readings.store().query_all(whole_day).await?;
            stored = StoredDay::from_items(day, &items);
        }
        days.push(stored);
    }
    if order == Order::Desc {
        days.reverse();
    }
    let remaining = match (last_day, order) {
        (Some(last_day), Order::Asc) => range.since(last_day.end()),
        (Some(last_day), Order::Desc) => range.before(last_day.start()),
        (None, Order::Asc) => range.since(range.to),
        (None, Order::Desc) => range.before(range.from),
    };
    Ok(DayPage { days, remaining })
}

/// The days that may have a block or a claim. These are the days that are closed or about to close,
/// and the days that were closed before the clock stepped back.
pub fn closed_days(thing_readings: &ThingReadings) -> Range {
    let latest_clock = thing_readings.store().clock().high_water_mark() + CLOCK_MARGIN;
    Range::ALL.before(Day::first_open(latest_clock).start())
}

impl Digests<'_> {
    /// Removes the blocks of these days, and queues their rebuild.
    ///
    /// Call this **after** the rows have changed. A build that read the old rows has claimed the
    /// day by then, so this removes its claim or its block.
    pub async fn invalidate_days(&self, days: &BTreeSet<Day>) -> Result<()> {
        let closed = closed_days(self.readings());
        let days: Vec<Day> = days
            .iter()
            .copied()
            .filter(|day| closed.contains(day.start()))
            .collect();
        for month in Vec::from_iter(days.chunk_by(|a, b| a.month() == b.month())) {
            let range = Range {
                from: month[0].start(),
                to: month[month.len() - 1].end(),
            };
            self.remove_days(range, |day| month.contains(&day)).await?;
            self.queue_pack(month[0].month(), self.readings().now() + CLOCK_MARGIN)
                .await?;
        }
        Ok(())
    }

    /// Like [`Self::invalidate_days`], for a range of any length. A rebuild is queued only for the
    /// months that had an item.
    pub async fn invalidate_range(&self, range: Range) -> Result<()> {
        let removed = self
            .remove_days(range.intersection(closed_days(self.readings())), |_| true)
            .await?;
        for month in BTreeSet::from_iter(removed.into_iter().map(|day| Day::of(day.month().from))) {
            self.queue_pack(month.month(), self.readings().now() + CLOCK_MARGIN)
                .await?;
        }
        Ok(())
    }

    /// Deletes the items of the days in `range` that `should_remove` accepts. Returns the days that
    /// had items.
    pub async fn remove_days(
        &self,
        range: Range,
        should_remove: impl Fn(Day) -> bool,
    ) -> Result<BTreeSet<Day>> {
        let mut removed = BTreeSet::new();
        if range.is_empty() {
            return Ok(removed);
        }
        let store = self.readings().store();
        let mut pages = store.query_pages(day_query(self.readings(), range));
        while let Some(items) = pages.next().await? {
            let mut keys: Vec<Key> = items
                .iter()
                .map(|item| Key::from_item(Table::Digests, item))
                .collect();
            keys.retain(|key| day_of(&key.sort).is_none_or(&should_remove));
            store.delete_many(Table::Digests, &keys).await?;
            removed.extend(keys.iter().filter_map(|key| day_of(&key.sort)));
        }
        Ok(removed)
    }

    /// Queues the build of an open day, for some time after the day closes.
    pub async fn queue_block_build(&self, day: Day) -> Result<()> {
        let hash = Sha256::digest(self.readings().key().as_str());
        let delay = SignedDuration::from_secs(
            (u16::from_le_bytes([hash[0], hash[1]]) % BUILD_JITTER_SECONDS).into(),
        );
        self.queue_pack(day.range(), day.closes_at() + delay).await
    }

    pub(crate) async fn queue_pack(&self, days: Range, due: Timestamp) -> Result<()> {
        let task = PackDays {
            domain: self.readings().thing().domain.clone(),
            thing: self.readings().thing().thing.clone(),
            days,
        };
        jobs::queue_no_later_than(self.readings().store(), &task, due).await
    }

    /// Claims the day for a build. Call this **before** reading the day's rows.
    ///
    /// Returns `None` if the day is not closed, or already has a block. `unusable` is a stored
    /// block that may be replaced.
    pub async fn claim_day(
        &self,
        day: Day,
        unusable: Option<&StoredDay>,
    ) -> Result<Option<BuildClaim>> {
        let thing_readings = self.readings();
        let mut item = thing_readings.key().digest_key(&sort_key(day, 0)).to_item();
        let build = text(random_id());
        item.extend([
            (BUILD.into(), build.clone()),
            (
                EXPIRES.into(),
                number(thing_readings.now().as_second() + CLAIM_TTL_SECONDS),
            ),
        ]);
        let mut may_claim = vec![Condition::Missing(PARTS), Condition::Missing(BUILD)];
        may_claim.extend(
            unusable
                .and_then(|stored| stored.build.clone())
                .map(|build| Condition::Equals(BUILD, build)),
        );
        let is_claimed = thing_readings
            .store()
            .write(Write::put(Table::Digests, item).when(Condition::Any(may_claim)))
            .await?;
        // The clock may have stepped back since the day was chosen, and the recovery from that step
        // may already have passed this thing.
        let is_closed = day.closes_at() <= thing_readings.now();
        Ok((is_claimed && is_closed).then_some(BuildClaim { day, build }))
    }

    /// Stores the block, if the claim still holds. If there is no block, or it is too large, this
    /// records that the day stays in rows.
    pub async fn store_block(
        &self,
        BuildClaim { day, build }: BuildClaim,
        block: Option<Vec<u8>>,
    ) -> Result<BuildOutcome> {
        let block = block
            .filter(|block| block.len() <= MAX_PARTS * PART_BYTES)
            .unwrap_or_default();
        let parts = block.len().div_ceil(PART_BYTES);
        let write = |part: usize| {
            let mut item = self.item(&sort_key(day, part));
            item.extend([(BUILD.into(), build.clone()), (PARTS.into(), number(parts))]);
            item.extend(
                block
                    .chunks(PART_BYTES)
                    .nth(part)
                    .map(|data| (DATA.into(), bytes(data))),
            );
            let put = Write::put(Table::Digests, item);
            if part == 0 {
                put.when(Condition::Equals(BUILD, build.clone()))
            } else {
                put
            }
        };
        let writes = (0..parts.max(1)).map(write).collect();
        let is_committed = self.readings().store().commit(writes).await?;
        Ok(if is_committed && parts > 0 {
            BuildOutcome::BlockStored
        } else {
            BuildOutcome::NoBlock
        })
    }
}
