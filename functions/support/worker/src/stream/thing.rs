//! Handles the stream records of one thing: updates its digests, alerts, TTLs and time index. For a
//! reading that arrives on time, this usually takes two reads and no write.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use alerting::evaluate;
use jiff::Timestamp;
use series::Day;
use shared::{access::System, jobs::TIME_SLICE, metrics::split_partition_key};
use store::{Attempt, Result, retry_on_conflict, time_key::parse_sort_key};
use telemetry::{
    digest::{
        CHECKPOINT_LAG, Digests, RowChange, closed_days, is_checkpoint_far_behind, read_status,
        refresh_checkpoint,
    },
    foreign::find_or_register_thing,
    pause, time_index,
};

use super::Record;

/// Checking whether the checkpoint is far behind costs a read, so it is done for about one written
/// row in this many.
const SAMPLE_INTERVAL: usize = 16;
/// This many recent rows in one batch queue a checkpoint job. The rows are too new for the
/// checkpoint now, and no later record may come to trigger its update.
const MIN_BURST_ROWS: usize = 256;

pub(super) async fn handle_records(
    system: &System,
    partition_key: &str,
    records: &[&Record],
) -> Result<()> {
    let Some((domain, thing)) = split_partition_key(partition_key) else {
        return Ok(());
    };
    let written: Vec<_> = records
        .iter()
        .filter_map(|record| record.written_row())
        .collect();
    let times: Vec<_> = written.iter().map(|row| row.at).collect();
    let Some(thing_access) = find_or_register_thing(system, &domain, &thing, &times).await? else {
        return Ok(());
    };
    let digests = Digests::of(&thing_access);

    // Find the open days before invalidating the closed days. A day that closes between the two
    // steps is then handled by both, and not missed by both.
    let open_days = open_days_among(digests, &times);
    // Invalidate before evaluating alerts and updating the checkpoint, because both read blocks.
    let changed_days = records.iter().filter_map(|record| record.day()).collect();
    digests.invalidate_days(&changed_days).await?;
    pause::end_pause_if_new(thing_access.readings(), &times).await?;
    evaluate::evaluate_new_rows(system, &thing_access, &written).await?;

    let without_ttl = records
        .iter()
        .filter(|record| record.lacks_ttl())
        .filter_map(|record| Some((parse_sort_key(record.sort_key())?, record.sort_key())))
        .collect();
    digests.set_missing_ttls(without_ttl).await?;
    let unindexed = records
        .iter()
        .filter(|record| record.lacks_time_index_shard())
        .map(|record| record.sort_key())
        .collect();
    time_index::add_to_time_index(&thing_access, unindexed).await?;

    let mut changes: Vec<_> = records
        .iter()
        .filter_map(|record| record.row_change())
        .collect();
    changes.sort_by_key(|change| Reverse(change.at));
    let is_sampled = is_sampled(&times);
    retry_on_conflict(|| try_update_status(digests, &changes, &open_days, is_sampled)).await?;
    queue_checkpoint_after_burst(digests, &times).await
}

fn open_days_among(digests: Digests<'_>, times: &[Timestamp]) -> BTreeSet<Day> {
    let closed = closed_days(digests.readings());
    times
        .iter()
        .filter(|at| !closed.contains(**at))
        .map(|at| Day::of(*at))
        .collect()
}

/// Whether to check the checkpoint's lag for a batch that wrote rows at these times.
fn is_sampled(times: &[Timestamp]) -> bool {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let is_picked = |at: &Timestamp| hasher.hash_one(at).is_multiple_of(SAMPLE_INTERVAL as u64);
    times.len() >= SAMPLE_INTERVAL || times.iter().any(is_picked)
}

/// Queues a block build for each open day that has none queued, and refreshes the checkpoint if
/// necessary. `changes` must be sorted newest first.
async fn try_update_status(
    digests: Digests<'_>,
    changes: &[RowChange],
    open_days: &BTreeSet<Day>,
    is_sampled: bool,
) -> Result<Attempt<()>> {
    let readings = digests.readings();
    let mut status = read_status(readings).await?;
    let new_days = open_days - &status.queued_days;
    let mut needs_update =
        !new_days.is_empty() || changes.iter().any(|change| change.affects(&status));
    if !needs_update && is_sampled {
        needs_update =
            is_checkpoint_far_behind(digests, &status, readings.now() - CHECKPOINT_LAG).await?;
    }
    if !needs_update {
        return Ok(Attempt::Done(()));
    }
    for day in &new_days {
        digests.queue_block_build(*day).await?;
    }
    let still_open = status
        .queued_days
        .split_off(&Day::first_open(readings.now()));
    status.queued_days = &still_open | &new_days;
    let is_saved =
        refresh_checkpoint(digests, status, changes, readings.now() + TIME_SLICE).await?;
    Ok(Attempt::done_if(is_saved, ()))
}

async fn queue_checkpoint_after_burst(digests: Digests<'_>, times: &[Timestamp]) -> Result<()> {
    let readings = digests.readings();
    let recent_rows = times
        .iter()
        .filter(|at| **at >= readings.now() - CHECKPOINT_LAG)
        .count();
    if recent_rows >= MIN_BURST_ROWS {
        digests
            .queue_checkpoint(readings.now() + CHECKPOINT_LAG)
            .await?;
    }
    Ok(())
}
