//! Rebuilds all of a thing's digests, for when the worker has missed changes or never saw the rows.

use series::{Day, Range};
use shared::metrics::Order;
use store::Result;

use super::{PackProgress, advance_checkpoint, pack};
use crate::digest_table::{Digests, closed_days};

/// Rebuilds the blocks in `remaining`, month by month, until the request's time is up. The
/// checkpoint is rebuilt last, so that it can use the new blocks.
pub async fn rebuild(digests: Digests<'_>, mut remaining: Range) -> Result<PackProgress> {
    let thing_readings = digests.readings();
    let mut blocks = 0;
    while !remaining.is_empty() {
        let first_row = thing_readings
            .first_row(
                remaining.intersection(closed_days(thing_readings)),
                Order::Asc,
            )
            .await?;
        let step = first_row.map_or(remaining, |reading| {
            remaining.before(Day::of(reading.at).month().to)
        });
        digests.remove_days(step, |_| true).await?;
        let packed = pack(digests, step, thing_readings.deadline()).await?;
        blocks += packed.blocks;
        remaining = remaining.since(packed.remaining.map_or(step.to, |rest| rest.from));
        if thing_readings.is_budget_spent() && !remaining.is_empty() {
            return Ok(PackProgress {
                blocks,
                remaining: Some(remaining),
            });
        }
    }
    digests.delete_status().await?;
    advance_checkpoint(digests, thing_readings.deadline()).await?;
    if thing_readings.retained_range() != Range::ALL {
        digests.queue_restamp().await?;
    }
    // The job finds the blocks built, and then counts the days for the usage report.
    let now = thing_readings.now();
    let closed = Range::ALL.before(Day::first_open(now).start());
    digests.queue_pack(closed, now).await?;
    Ok(PackProgress {
        blocks,
        remaining: None,
    })
}
