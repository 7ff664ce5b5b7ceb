//! Recovery from a clock that has stepped back, also one that was ahead and has been corrected.
//!
//! Such a step leaves jobs that are due too late, blocks of days that are open again, and checkpoints
//! that end in the future. Until the recovery has ended, writers invalidate by the clock's high-water
//! mark, so no reading is hidden behind a block meanwhile.

mod jobs;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::SignedDuration;
use series::{Day, Range};
use shared::{access::System, metrics, models::Thing};
use store::{Result, Stored, schema::Table};
use telemetry::digest::{Digests, read_status};

/// A smaller step delays jobs by no more than this.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);
const THINGS_AT_ONCE: usize = 16;

/// Whether [`recover`] is called for.
pub fn has_stepped_back(system: &System) -> bool {
    let clock = system.store().clock();
    clock.high_water_mark().duration_since(clock.now()) > TOLERANCE
}

/// Reads all jobs, and makes three reads for each thing. It writes only where the clock has left something behind.
pub async fn recover(system: &System) -> Result<()> {
    let store = system.store();
    store.clock().begin_recovery();
    jobs::reschedule_after_clock_step(store).await?;
    let mut after = None;
    loop {
        let page = store.scan(Table::Things, after, 1_000).await?;
        let things = page.items.into_iter().filter_map(Stored::<Thing>::decode);
        let repairs: Vec<_> = things
            .map(|thing| repair_digests(system, thing.value))
            .collect();
        stream::iter(repairs)
            .buffer_unordered(THINGS_AT_ONCE)
            .try_collect::<()>()
            .await?;
        after = page.next;
        if after.is_none() {
            store.clock().end_recovery();
            return Ok(());
        }
    }
}

async fn repair_digests(system: &System, thing: Thing) -> Result<()> {
    let Some(thing_access) = Box::pin(metrics::system_thing_access(
        system,
        &thing.domain,
        &thing.thing,
    ))
    .await?
    else {
        return Ok(());
    };
    let digests = Digests::of(&thing_access);
    let now = digests.readings().now();
    let open_days = Range::ALL.since(Day::first_open(now).start());
    for day in digests.remove_days(open_days, |_| true).await? {
        digests.queue_block_build(day).await?;
    }
    if read_status(digests.readings())
        .await?
        .checkpoint
        .is_some_and(|checkpoint| checkpoint.until > now)
    {
        digests.delete_status().await?;
        digests.queue_checkpoint(now).await?;
    }
    Ok(())
}
