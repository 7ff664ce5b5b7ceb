//! Derives all of a thing's digests anew, for when the worker has missed changes or never saw the rows.

use series::{Day, Range};
use shared::metrics::Order;
use store::Result;

use super::{Digests, Packed, catch_up, closing_days, pack};

/// Month by month through `left`, for as long as there is time. The checkpoint comes last, from the new blocks.
pub async fn rebuild(digests: Digests<'_>, mut left: Range) -> Result<Packed> {
    let mut blocks = 0;
    while !left.is_empty() {
        let next = digests.history().first_row(left.within(closing_days(digests.history())), Order::Asc).await?;
        let step = next.map_or(left, |reading| left.before(Day::of(reading.at).month().to));
        digests.remove_days(step, |_| true).await?;
        let packed = pack(digests, step, digests.history().deadline()).await?;
        blocks += packed.blocks;
        left = left.since(packed.rest.map_or(step.to, |rest| rest.from));
        if digests.history().time_is_up() && !left.is_empty() {
            return Ok(Packed { blocks, rest: Some(left) });
        }
    }
    digests.drop_status().await?;
    catch_up(digests, digests.history().deadline()).await?;
    if digests.history().kept() != Range::ALL {
        digests.queue_restamp().await?;
    }
    Ok(Packed { blocks, rest: None })
}
