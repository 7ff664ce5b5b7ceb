//! A day's items. `day#DATE` is first a claim, and then the block or its first part. `day#DATE#N` are
//! further parts. All carry the random id of their build, so parts of two builds never mix.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use series::{Day, Range};
use sha2::{Digest, Sha256};
use shared::{
    jobs::{self},
    metrics::{Order, ThingReadings},
};
use store::{
    Condition, Item, Key, Query, Result, SortKeyCondition, Write, bytes, get_bytes, get_number,
    number, random_id,
    schema::{EXPIRES, Table},
    text,
};

use super::{Digests, PackDays, handle::day_of};

/// Writers treat a day as closed this much sooner than builders, whose clocks may be ahead. It is
/// also how long a build waits for more late writes.
pub const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(60);
/// Builds of the day just closed are spread over this many seconds.
pub const BUILD_JITTER_SECONDS: u16 = 4 * 3_600;
/// An item holds 400 KB, and a transaction 4 MB.
const PART_BYTES: usize = 380_000;
const MAX_PARTS: usize = 10;

const BUILD: &str = "build";
/// How many parts the block has. A claim lacks it.
const PARTS: &str = "parts";
const DATA: &str = "data";

fn sort_key(day: Day, part: usize) -> String {
    if part == 0 {
        format!("day#{day}")
    } else {
        format!("day#{day}#{part}")
    }
}

#[derive(Debug)]
pub enum DayContent {
    /// A claim, or parts that make no whole.
    Missing,
    /// A build found that no block can stand for the day's rows.
    RowsOnly,
    Block(Vec<u8>),
}

#[derive(Debug)]
pub struct StoredDay {
    pub day: Day,
    pub content: DayContent,
    build: Option<AttributeValue>,
}

pub struct DayPage {
    pub days: Vec<StoredDay>,
    /// The part of the range that the page says nothing about.
    pub remaining: Range,
}

/// The right to write a day's block, until the day is invalidated or claimed again.
pub struct BuildClaim {
    day: Day,
    build: AttributeValue,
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

/// For the items of every day that has a part of `range`, which is not empty.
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

/// What is stored for the first days of `range`, from a consistent read of up to `limit` items.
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
    let last = loop {
        let page = thing_readings.store().query(&query).await?;
        for item in page.items {
            if let Some(day) = day_of(&Key::from_item(Table::Digests, &item).sort) {
                by_day.entry(day).or_default().push(item);
            }
        }
        let last = page
            .next
            .as_ref()
            .map(|last| day_of(&Key::from_item(Table::Digests, last).sort));
        if last != Some(None) {
            break last.flatten();
        }
        query.after = page.next;
    };
    let mut days = Vec::new();
    for (day, items) in by_day {
        let mut stored = StoredDay::from_items(day, &items);
        // The page may have ended between two parts.
        if Some(day) == last && matches!(stored.content, DayContent::Missing) {
            stored = StoredDay::from_items(
                day,
                &thing_readings
                    .store()
                    .query_all(day_query(thing_readings, day.range()))
                    .await?,
            );
        }
        days.push(stored);
    }
    if order == Order::Desc {
        days.reverse();
    }
    let rest = match (last, order) {
        (Some(last), Order::Asc) => range.since(last.end()),
        (Some(last), Order::Desc) => range.before(last.start()),
        (None, Order::Asc) => range.since(range.to),
        (None, Order::Desc) => range.before(range.from),
    };
    Ok(DayPage {
        days,
        remaining: rest,
    })
}

/// The days that may have a block or a claim: those that are closed or about to be, or were so before
/// the clock stepped back.
pub fn closed_days(thing_readings: &ThingReadings) -> Range {
    Range::ALL.before(
        Day::first_open(thing_readings.store().clock().high_water_mark() + CLOCK_MARGIN).start(),
    )
}

impl Digests<'_> {
    /// Call this **after** the rows of those days have changed. A build that read the old rows has
    /// claimed the day by then, and loses its claim or its block here.
    pub async fn invalidate_days(&self, days: &BTreeSet<Day>) -> Result<()> {
        let closing = closed_days(self.readings());
        let days: Vec<Day> = days
            .iter()
            .copied()
            .filter(|day| closing.contains(day.start()))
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

    /// As [`Self::invalidate_days`], for every day of a range however long.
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

    /// Deletes the items of those days of `range` that are meant. Returns the days that had any.
    pub async fn remove_days(
        &self,
        range: Range,
        is_meant: impl Fn(Day) -> bool,
    ) -> Result<BTreeSet<Day>> {
        let mut query = (!range.is_empty()).then(|| day_query(self.readings(), range));
        let mut removed = BTreeSet::new();
        while let Some(current) = query {
            let page = self.readings().store().query(&current).await?;
            let mut keys: Vec<Key> = page
                .items
                .iter()
                .map(|item| Key::from_item(Table::Digests, item))
                .collect();
            keys.retain(|key| day_of(&key.sort).is_none_or(&is_meant));
            self.readings()
                .store()
                .delete_many(Table::Digests, &keys)
                .await?;
            removed.extend(keys.iter().filter_map(|key| day_of(&key.sort)));
            query = page.next.map(|after| Query {
                after: Some(after),
                ..current
            });
        }
        Ok(removed)
    }

    /// Queues the build of a day that is still open.
    pub async fn queue_block_build(&self, day: Day) -> Result<()> {
        let hash = Sha256::digest(self.readings().key().as_str());
        let delay = SignedDuration::from_secs(
            (u16::from_le_bytes([hash[0], hash[1]]) % BUILD_JITTER_SECONDS).into(),
        );
        self.queue_pack(day.range(), day.closes_at() + delay).await
    }

    async fn queue_pack(&self, days: Range, due: Timestamp) -> Result<()> {
        let task = PackDays {
            domain: self.readings().thing().domain.clone(),
            thing: self.readings().thing().thing.clone(),
            days,
        };
        jobs::queue_no_later_than(self.readings().store(), &task, due).await
    }

    /// Call this **before** reading the day's rows. `None` if the day has a block other than `unusable`.
    pub async fn claim_day(
        &self,
        day: Day,
        unusable: Option<&StoredDay>,
    ) -> Result<Option<BuildClaim>> {
        let mut item = self
            .readings()
            .key()
            .digest_key(&sort_key(day, 0))
            .to_item();
        let build = text(random_id());
        item.extend([
            (BUILD.into(), build.clone()),
            (
                EXPIRES.into(),
                number(self.readings().now().as_second() + 86_400),
            ),
        ]);
        let mut is_free = vec![Condition::Missing(PARTS), Condition::Missing(BUILD)];
        is_free.extend(
            unusable
                .and_then(|stored| stored.build.clone())
                .map(|build| Condition::Equals(BUILD, build)),
        );
        let claimed = self
            .readings()
            .store()
            .write(Write::put(Table::Digests, item).when(Condition::Any(is_free)))
            .await?;
        // The clock may have stepped back since the day was chosen, and the recovery passed this thing by now.
        let is_closed = day.closes_at() <= self.readings().now();
        Ok((claimed && is_closed).then_some(BuildClaim { day, build }))
    }

    /// Stores the block if the claim still stands. With none, or one too large, it notes that the
    /// day stays in rows. Returns whether a block was stored.
    pub async fn store_block(
        &self,
        BuildClaim { day, build }: BuildClaim,
        block: Option<Vec<u8>>,
    ) -> Result<bool> {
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
        Ok(self
            .readings()
            .store()
            .commit((0..parts.max(1)).map(write).collect())
            .await?
            && parts > 0)
    }
}
