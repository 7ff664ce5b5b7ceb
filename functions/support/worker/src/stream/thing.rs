//! What one thing's stream records call for. For a reading on time that is usually two reads and no write.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use alerting::evaluate;
use series::Day;
use shared::{access::System, jobs::TIME_SLICE, metrics::split_partition_key};
use store::{Backoff, Result, time_key::parse_sort_key};
use telemetry::{
    digest::{
        CHECKPOINT_LAG, Digests, RowChange, closed_days, is_checkpoint_far_behind, read_status,
        refresh_checkpoint,
    },
    foreign::find_or_register_thing,
    pause, time_index,
};

use super::Record;

/// The tail is measured at about one record in this many, since measuring costs a read.
const SAMPLE: usize = 16;
/// So many records at once may leave a long tail that no later record draws attention to.
const BURST: usize = 256;

pub(super) async fn follow(system: &System, key: &str, records: &[&Record]) -> Result<()> {
    let Some((domain, thing)) = split_partition_key(key) else {
        return Ok(());
    };
    let written: Vec<_> = records
        .iter()
        .filter_map(|record| record.written())
        .collect();
    let seen: Vec<_> = written.iter().map(|row| row.at).collect();
    let Some(thing_access) = find_or_register_thing(system, &domain, &thing, &seen).await? else {
        return Ok(());
    };
    let digests = Digests::of(&thing_access);

    // Which days are open is asked first, so that a day that closes in between is treated both ways and not neither.
    let closing = closed_days(digests.readings());
    let open_days = seen
        .iter()
        .filter(|at| !closing.contains(**at))
        .map(|at| Day::of(*at))
        .collect();
    // Before alerts and the checkpoint, which read blocks too.
    digests
        .invalidate_days(&records.iter().filter_map(|record| record.day()).collect())
        .await?;
    pause::end_pause_if_new(thing_access.readings(), &seen).await?;
    evaluate::evaluate_new_rows(system, &thing_access, &written).await?;
    let bare = records.iter().filter(|record| record.lacks_ttl());
    digests
        .set_missing_ttls(
            bare.filter_map(|record| Some((parse_sort_key(record.sort())?, record.sort())))
                .collect(),
        )
        .await?;
    let unindexed = records.iter().filter(|record| record.lacks_slot());
    time_index::add_to_time_index(
        &thing_access,
        unindexed.map(|record| record.sort()).collect(),
    )
    .await?;

    let mut touches: Vec<_> = records.iter().filter_map(|record| record.touch()).collect();
    touches.sort_by_key(|touch| Reverse(touch.at));
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let is_sampled = seen.len() >= SAMPLE
        || seen
            .iter()
            .any(|at| hasher.hash_one(at).is_multiple_of(SAMPLE as u64));
    update_status(digests, &touches, &open_days, is_sampled).await?;
    if seen
        .iter()
        .filter(|at| **at >= digests.readings().now() - CHECKPOINT_LAG)
        .count()
        >= BURST
    {
        digests
            .queue_checkpoint(digests.readings().now() + CHECKPOINT_LAG)
            .await?;
    }
    Ok(())
}

async fn update_status(
    digests: Digests<'_>,
    touches: &[RowChange],
    open_days: &BTreeSet<Day>,
    is_sampled: bool,
) -> Result<()> {
    let mut backoff = Backoff::default();
    loop {
        let mut status = read_status(digests.readings()).await?;
        let begun = open_days - &status.queued_days;
        let is_due = !begun.is_empty()
            || touches.iter().any(|touch| touch.affects(&status))
            || (is_sampled
                && is_checkpoint_far_behind(
                    digests,
                    &status,
                    digests.readings().now() - CHECKPOINT_LAG,
                )
                .await?);
        if !is_due {
            return Ok(());
        }
        for day in &begun {
            digests.queue_block_build(*day).await?;
        }
        status.queued_days = &status
            .queued_days
            .split_off(&Day::first_open(digests.readings().now()))
            | &begun;
        if refresh_checkpoint(
            digests,
            status,
            touches,
            digests.readings().now() + TIME_SLICE,
        )
        .await?
        {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
