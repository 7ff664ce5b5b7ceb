//! What one thing's stream records call for. For a reading on time that is usually two reads and no write.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use series::Day;
use shared::{
    Backoff, Result,
    access::System,
    digests::Digests,
    metrics::{parse_sort_key, split_partition_key},
};
use telemetry::digest::{LAG, Touch, has_long_tail, refresh};

use super::Record;
use crate::{alerts, turn::TURN};

/// The tail is measured at about one record in this many, since measuring costs a read.
const SAMPLE: usize = 16;
/// So many records at once may leave a long tail that no later record draws attention to.
const BURST: usize = 256;

pub(super) async fn follow(system: &System, key: &str, records: &[&Record]) -> Result<()> {
    let Some((domain, thing)) = split_partition_key(key) else { return Ok(()) };
    let written: Vec<_> = records.iter().filter_map(|record| record.written()).collect();
    let seen: Vec<_> = written.iter().map(|row| row.at).collect();
    let Some(series) = system.series(&domain, &thing, &seen).await? else { return Ok(()) };
    let digests = series.digests();

    // Which days are open is asked first, so that a day that closes in between is treated both ways and not neither.
    let closing = digests.closing();
    let open_days = seen.iter().filter(|at| !closing.contains(**at)).map(|at| Day::of(*at)).collect();
    // Before alerts and the checkpoint, which read blocks too.
    digests.invalidate(&records.iter().filter_map(|record| record.day()).collect()).await?;
    series.end_pause_if_new(&seen).await?;
    alerts::wake(system, &series, &written).await?;
    let bare = records.iter().filter(|record| record.lacks_ttl());
    digests.stamp(bare.filter_map(|record| Some((parse_sort_key(record.sort())?, record.sort()))).collect()).await?;
    let unindexed = records.iter().filter(|record| record.lacks_slot());
    series.add_to_time_index(unindexed.map(|record| record.sort()).collect()).await?;

    let mut touches: Vec<_> = records.iter().filter_map(|record| record.touch()).collect();
    touches.sort_by_key(|touch| Reverse(touch.at));
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let is_sampled = seen.len() >= SAMPLE || seen.iter().any(|at| hasher.hash_one(at).is_multiple_of(SAMPLE as u64));
    update_status(digests, &touches, &open_days, is_sampled).await?;
    if seen.iter().filter(|at| **at >= digests.now() - LAG).count() >= BURST {
        digests.queue_checkpoint(digests.now() + LAG).await?;
    }
    Ok(())
}

async fn update_status(
    digests: Digests<'_>,
    touches: &[Touch],
    open_days: &BTreeSet<Day>,
    is_sampled: bool,
) -> Result<()> {
    let mut backoff = Backoff::default();
    loop {
        let mut status = digests.status().await?;
        let begun = open_days - &status.days;
        let is_due = !begun.is_empty()
            || touches.iter().any(|touch| touch.matters_to(&status))
            || (is_sampled && has_long_tail(digests, &status, digests.now() - LAG).await?);
        if !is_due {
            return Ok(());
        }
        for day in &begun {
            digests.queue_open_day(*day).await?;
        }
        status.days = &status.days.split_off(&Day::first_open(digests.now())) | &begun;
        if refresh(digests, status, touches, digests.now() + TURN).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
