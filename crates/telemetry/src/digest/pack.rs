//! Builds day blocks: claims the day, reads its rows, and stores the block if the claim still
//! holds.

use jiff::Timestamp;
use series::{Day, Range, block, frame::Frame};
use shared::metrics::{Order, RowWarnings};
use store::Result;

use crate::{
    ROWS_PER_PAGE,
    digest_table::{BuildOutcome, DayContent, Digests, StoredDay, stored_days},
};

/// A day with fewer rows gets no block, because its rows usually fit one read unit anyway.
const MIN_ROWS: usize = 16;
/// The limit on a day's rows times its fields. An aggregate looks at every column of a block for
/// each bucket, which is too slow if most rows have fields of their own.
const MAX_CELLS: usize = 50_000_000;
const ITEMS_PER_PAGE: usize = 400;

/// How far the building of blocks got.
#[derive(Debug, Default)]
pub struct PackProgress {
    /// The number of blocks that were stored.
    pub blocks: usize,
    /// The days that are left, if time ran out.
    pub remaining: Option<Range>,
}

/// Builds a block for each of the whole `days` that is closed, has enough rows and has no block
/// yet. It stops at `until`, but builds at least one day first.
pub async fn pack(digests: Digests<'_>, days: Range, until: Timestamp) -> Result<PackProgress> {
    let thing_readings = digests.readings();
    let oldest = thing_readings
        .retention()
        .final_cutoff(thing_readings.now());
    let closed = Range {
        from: Day::of(oldest).start(),
        to: Day::first_open(thing_readings.now()).start(),
    };
    let mut left = days.intersection(closed);
    let mut progress = PackProgress::default();
    while !left.is_empty() {
        let page = stored_days(thing_readings, left, Order::Asc, ITEMS_PER_PAGE).await?;
        let settled_days = page
            .days
            .iter()
            .filter(|stored| is_settled(stored))
            .map(|stored| stored.day.range());
        let end_of_page = page.remaining.before(page.remaining.from);
        // Build the days in each gap before a settled day, and then those up to the end of the
        // page.
        for settled in Vec::from_iter(settled_days.chain([end_of_page])) {
            while let Some(day) = next_worth_packing(digests, left.before(settled.from)).await? {
                let unusable = page.days.iter().find(|stored| stored.day == day);
                if build(digests, day, unusable).await? == BuildOutcome::BlockStored {
                    progress.blocks += 1;
                }
                left = left.since(day.end());
                if thing_readings.budget_time() >= until && !left.is_empty() {
                    return Ok(PackProgress {
                        remaining: Some(left),
                        ..progress
                    });
                }
            }
            left = left.since(settled.to);
        }
    }
    Ok(progress)
}

/// Whether the day needs no build: it has a readable block, or is known to stay in rows.
fn is_settled(stored: &StoredDay) -> bool {
    match &stored.content {
        DayContent::Missing => false,
        DayContent::RowsOnly => true,
        DayContent::Block(bytes) => block::decode(bytes, stored.day, |_| true).is_some(),
    }
}

/// The first day in `range` with at least [`MIN_ROWS`] rows. Rows are counted before a day is
/// claimed, so that a thing that seldom reports costs no writes.
async fn next_worth_packing(digests: Digests<'_>, range: Range) -> Result<Option<Day>> {
    let mut rows = digests.readings().rows(range, Order::Asc);
    let mut current_day = None;
    let mut count = 0;
    while let Some(page) = rows.next(2 * MIN_ROWS).await? {
        for day in page.iter().map(|row| Day::of(row.reading.at)) {
            count = if current_day.replace(day) == Some(day) {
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

async fn build(
    digests: Digests<'_>,
    day: Day,
    unusable: Option<&StoredDay>,
) -> Result<BuildOutcome> {
    let Some(claim) = digests.claim_day(day, unusable).await? else {
        return Ok(BuildOutcome::NoBlock);
    };
    let frame = read_day(digests, day).await?;
    digests
        .store_block(claim, frame.and_then(|frame| block::encode(frame, day)))
        .await
}

/// Returns `None` if the day is empty or too large, or has rows that cause warnings. A block cannot
/// hold warnings.
async fn read_day(digests: Digests<'_>, day: Day) -> Result<Option<Frame>> {
    let mut rows = digests.readings().rows(day.range(), Order::Asc);
    let mut frame = Frame::default();
    let mut value_bytes = 0;
    while let Some(page) = rows.next(ROWS_PER_PAGE).await? {
        for row in page {
            value_bytes += row
                .reading
                .fields
                .values()
                .map(block::memory_size)
                .sum::<usize>();
            frame.push(row.reading);
        }
        let name_bytes = frame
            .columns
            .keys()
            .map(|name| name.len() + 200)
            .sum::<usize>();
        if frame.times.len() > block::MAX_ROWS
            || value_bytes + name_bytes > block::MAX_MEMORY_BYTES
            || frame.times.len() * frame.columns.len() > MAX_CELLS
            || rows.warnings != RowWarnings::default()
        {
            return Ok(None);
        }
    }
    Ok(Some(frame).filter(|frame| !frame.times.is_empty()))
}
