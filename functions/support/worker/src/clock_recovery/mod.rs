//! Recovers from a backward step of the clock, such as the correction of a clock that was ahead.
//!
//! Such a step leaves behind jobs that are due too late, blocks of days that are open again, and
//! checkpoints that end in the future. Until the recovery has ended, writers use the latest time
//! that the clock has shown to decide which blocks to invalidate, so that no stale block hides a
//! new reading.

mod jobs;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::SignedDuration;
use series::{Day, Range};
use shared::{access::System, metrics, models::Thing};
use store::{Result, Stored, schema::Table};
use telemetry::digest::{Digests, read_status};

/// A smaller step needs no recovery, because it delays jobs by no more than this.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);
const CONCURRENT_THINGS: usize = 16;

/// Whether the clock has stepped back so far that [`recover`] should run.
pub fn has_stepped_back(system: &System) -> bool {
    let clock = system.store().clock();
    clock.high_water_mark().duration_since(clock.now()) > TOLERANCE
}

/// Repairs the jobs and digests that the step has left wrong. This scans all jobs and things, and
/// makes three reads for each thing.
pub async fn recover(system: &System) -> Result<()> {
    let store = system.store();
    store.clock().begin_recovery();
    jobs::reschedule_after_clock_step(store).await?;
    let mut pages = store.scan_pages(Table::Things);
    while let Some(items) = pages.next().await? {
        let things = items.into_iter().filter_map(Stored::<Thing>::decode);
        let repairs: Vec<_> = things
            .map(|thing| repair_digests(system, thing.value))
            .collect();
        stream::iter(repairs)
            .buffer_unordered(CONCURRENT_THINGS)
            .try_collect::<()>()
            .await?;
    }
    store.clock().end_recovery();
    Ok(())
}

/// Removes the blocks of days that are open again and a checkpoint that ends in the future, and
/// queues the jobs that rebuild them.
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
    let checkpoint = read_status(digests.readings()).await?.checkpoint;
    if checkpoint.is_some_and(|checkpoint| checkpoint.until > now) {
        digests.delete_status().await?;
        digests.queue_checkpoint(now).await?;
    }
    Ok(())
}
