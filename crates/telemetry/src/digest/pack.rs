//! Building day blocks: claim the day, read its rows, and store the block if the claim still stands.

use jiff::Timestamp;
use series::{Day, Range, block, frame::Frame};
use shared::metrics::{Order, RowWarnings};
use store::Result;

use super::{DayContent, Digests, StoredDay, stored_days};
use crate::ROWS_PER_PAGE;

/// Fewer rows fit one read unit anyway.
const MIN_ROWS: usize = 16;
/// A day's rows times its fields. Each bucket looks at every column of a block, which takes too long where most rows
/// have fields of their own.
const MAX_CELLS: usize = 50_000_000;

#[derive(Debug, Default)]
pub struct PackProgress {
    pub blocks: usize,
    /// The days that there was no time for.
    pub remaining: Option<Range>,
}

/// Gives a block to each of those whole `days` that is closed, is worth one and has none. It stops
/// at `until`, but not before it has done a day.
pub async fn pack(digests: Digests<'_>, days: Range, until: Timestamp) -> Result<PackProgress> {
    let oldest = digests
        .readings()
        .retention()
        .final_cutoff(digests.readings().now());
    let closed = Range {
        from: Day::of(oldest).start(),
        to: Day::first_open(digests.readings().now()).start(),
    };
    let mut left = days.intersection(closed);
    let mut packed = PackProgress::default();
    while !left.is_empty() {
        let page = stored_days(digests.readings(), left, Order::Asc, 400).await?;
        let ends = page
            .days
            .iter()
            .filter(|stored| is_settled(stored))
            .map(|stored| stored.day.range());
        for settled in Vec::from_iter(ends.chain([page.remaining.before(page.remaining.from)])) {
            while let Some(day) = next_worth_packing(digests, left.before(settled.from)).await? {
                let unusable = page.days.iter().find(|stored| stored.day == day);
                packed.blocks += usize::from(build(digests, day, unusable).await?);
                left = left.since(day.end());
                if digests.readings().budget_time() >= until && !left.is_empty() {
                    return Ok(PackProgress {
                        remaining: Some(left),
                        ..packed
                    });
                }
            }
            left = left.since(settled.to);
        }
    }
    Ok(packed)
}

fn is_settled(stored: &StoredDay) -> bool {
    match &stored.content {
        DayContent::Missing => false,
        DayContent::RowsOnly => true,
        DayContent::Block(bytes) => block::decode(bytes, stored.day, |_| true).is_some(),
    }
}

/// Counting comes before claiming, so that a thing that reports seldom costs no writes here.
async fn next_worth_packing(digests: Digests<'_>, range: Range) -> Result<Option<Day>> {
    let mut rows = digests.readings().rows(range, Order::Asc);
    let mut current = None;
    let mut count = 0;
    while let Some(page) = rows.next(2 * MIN_ROWS).await? {
        for day in page.iter().map(|row| Day::of(row.reading.at)) {
            count = if current.replace(day) == Some(day) {
                count + 1
            } else {
                1
            };
            if count == MIN_ROWS {
                return Ok(Some(day));
            }
        }
    }
    Ok(None)
}

async fn build(digests: Digests<'_>, day: Day, unusable: Option<&StoredDay>) -> Result<bool> {
    let Some(claim) = digests.claim_day(day, unusable).await? else {
        return Ok(false);
    };
    let frame = read_whole(digests, day).await?;
    digests
        .store_block(claim, frame.and_then(|frame| block::encode(frame, day)))
        .await
}

/// `None` if the day is too large, or has rows that every reply must warn of.
async fn read_whole(digests: Digests<'_>, day: Day) -> Result<Option<Frame>> {
    let mut rows = digests.readings().rows(day.range(), Order::Asc);
    let mut frame = Frame::default();
    let mut weight = 0;
    while let Some(page) = rows.next(ROWS_PER_PAGE).await? {
        for row in page {
            weight += row
                .reading
                .fields
                .values()
                .map(block::memory_size)
                .sum::<usize>();
            frame.push(row.reading);
        }
        let names = frame
            .columns
            .keys()
            .map(|name| name.len() + 200)
            .sum::<usize>();
        if frame.times.len() > block::MAX_ROWS
            || weight + names > block::MAX_MEMORY_BYTES
            || frame.times.len() * frame.columns.len() > MAX_CELLS
            || rows.warnings != RowWarnings::default()
        {
            return Ok(None);
        }
    }
    Ok(Some(frame).filter(|frame| !frame.times.is_empty()))
}
