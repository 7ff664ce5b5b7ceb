//! Brings jobs forward after the clock has stepped back, when their due times mean nothing.

use jiff::{SignedDuration, Timestamp};
use series::Day;
use shared::jobs::{Job, Lane};
use store::{Item, Result, Store, Write, get_text, random_id, schema::Table, time_key::sort_key};
use telemetry::digest::BUILD_JITTER_SECONDS;

use crate::task::AnyTask;

/// No upkeep but packing is queued further ahead than this, and some of it needs that long a delay.
const MAX_UPKEEP_DELAY: SignedDuration = SignedDuration::from_secs(70);

pub(crate) async fn reschedule_after_clock_step(store: &Store) -> Result<()> {
    let mut after = None;
    loop {
        let page = store.scan(Table::Jobs, after, 1_000).await?;
        let now = store.now();
        let writes = page
            .items
            .into_iter()
            .filter_map(|item| bring_forward(item, now));
        store.write_each(writes.collect::<Result<_>>()?).await?;
        after = page.next;
        if after.is_none() {
            return Ok(());
        }
    }
}

/// Rules and deliveries can run at once, since each run works out when the next is due.
fn latest_due(job: &Job<AnyTask>, now: Timestamp) -> Timestamp {
    match (&job.task, job.task.lane()) {
        (AnyTask::Pack(pack), _) => {
            let spread = SignedDuration::from_secs(BUILD_JITTER_SECONDS.into());
            (Day::of(pack.days.from).closes_at() + spread).max(now + MAX_UPKEEP_DELAY)
        }
        (_, Lane::Upkeep) => now + MAX_UPKEEP_DELAY,
        _ => now,
    }
}

fn bring_forward(item: Item, now: Timestamp) -> Option<Result<Write>> {
    let due = get_text(&item, "due")?.to_owned();
    let job: Job<AnyTask> = serde_dynamo::from_item(item).ok()?;
    let latest = latest_due(&job, now);
    if due <= sort_key(latest) {
        return None;
    }
    let unchanged = job.lease_condition();
    // A new token keeps a run that began before the step from giving the job back with a late due time.
    let lane = job.task.lane();
    Some(
        Job {
            token: random_id(),
            ..job
        }
        .put(lane, latest)
        .map(|write| write.when(unchanged)),
    )
}
