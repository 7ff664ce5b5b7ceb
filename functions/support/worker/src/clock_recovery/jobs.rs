//! Reschedules the jobs whose due times are too late because the clock has stepped back.

use jiff::{SignedDuration, Timestamp};
use series::Day;
use shared::jobs::{Job, Lane};
use store::{Item, Result, Store, Write, get_text, random_id, schema::Table, time_key::sort_key};
use telemetry::digest::BUILD_JITTER_SECONDS;

use crate::task::AnyTask;

/// Apart from packing, no upkeep job is queued further ahead than this. Some upkeep jobs need such
/// a delay, so they are not made due at once.
const MAX_UPKEEP_DELAY: SignedDuration = SignedDuration::from_secs(70);

pub(crate) async fn reschedule_after_clock_step(store: &Store) -> Result<()> {
    let mut pages = store.scan_pages(Table::Jobs);
    while let Some(items) = pages.next().await? {
        let now = store.now();
        let writes = items
            .into_iter()
            .filter_map(|item| bring_forward(item, now));
        store.write_each(writes.collect::<Result<_>>()?).await?;
    }
    Ok(())
}

/// The latest due time that the job should have. Jobs of rules and deliveries can run at once,
/// because each run works out when the next run is due.
fn latest_due(job: &Job<AnyTask>, now: Timestamp) -> Timestamp {
    match (&job.task, job.task.lane()) {
        (AnyTask::Pack(pack), _) => {
            let max_jitter = SignedDuration::from_secs(BUILD_JITTER_SECONDS.into());
            (Day::of(pack.days.from).closes_at() + max_jitter).max(now + MAX_UPKEEP_DELAY)
        }
        (_, Lane::Upkeep) => now + MAX_UPKEEP_DELAY,
        _ => now,
    }
}

/// The write that makes the job due earlier. `None` if the job is due early enough, or cannot be
/// decoded.
fn bring_forward(item: Item, now: Timestamp) -> Option<Result<Write>> {
    let due = get_text(&item, "due")?.to_owned();
    let job: Job<AnyTask> = serde_dynamo::from_item(item).ok()?;
    let latest = latest_due(&job, now);
    if due <= sort_key(latest) {
        return None;
    }
    let unchanged = job.lease_condition();
    let lane = job.task.lane();
    // The new token keeps a run that began before the step from saving a late due time again.
    let job = Job {
        token: random_id(),
        ..job
    };
    Some(job.put(lane, latest).map(|write| write.when(unchanged)))
}
