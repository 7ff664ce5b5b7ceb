//! Derives all of a thing's digests anew, for when the worker has missed changes or never saw the rows.

use series::{Day, Range};
use shared::metrics::Order;
use store::Result;

use super::{Digests, PackProgress, advance_checkpoint, closed_days, pack};

/// Month by month through `left`, for as long as there is time. The checkpoint comes last, from the new blocks.
pub async fn rebuild(digests: Digests<'_>, mut left: Range) -> Result<PackProgress> {
    let mut blocks = 0;
    while !left.is_empty() {
        let next = digests
            .readings()
            .first_row(
                left.intersection(closed_days(digests.readings())),
                Order::Asc,
            )
            .await?;
        let step = next.map_or(left, |reading| left.before(Day::of(reading.at).month().to));
        digests.remove_days(step, |_| true).await?;
        let packed = pack(digests, step, digests.readings().deadline()).await?;
        blocks += packed.blocks;
        left = left.since(packed.remaining.map_or(step.to, |rest| rest.from));
        if digests.readings().is_budget_spent() && !left.is_empty() {
            return Ok(PackProgress {
                blocks,
                remaining: Some(left),
            });
        }
    }
    digests.delete_status().await?;
    advance_checkpoint(digests, digests.readings().deadline()).await?;
    if digests.readings().retained_range() != Range::ALL {
        digests.queue_restamp().await?;
    }
    Ok(PackProgress {
        blocks,
        remaining: None,
    })
}
