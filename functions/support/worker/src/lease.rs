//! Lists the jobs that are due, and leases them so that only one worker at a time runs a job.

use jiff::{SignedDuration, Timestamp};
use shared::{
    access::System,
    jobs::{self, Job, PARKED},
};
use store::{
    Condition, Error, Query, Result, SortKeyCondition, UpdateAction, Write, get_text, random_id,
    schema::Table, text, time_key::sort_key,
};

use crate::task::AnyTask;

/// Longer than the worker's timeout, so that a lease cannot expire while its job is running.
pub const LEASE_DURATION: SignedDuration = SignedDuration::from_mins(2);

/// The names of up to `limit` jobs of one shard that are due, longest due first.
pub async fn list_due(system: &System, shard: u8, limit: usize) -> Result<Vec<String>> {
    let sort = SortKeyCondition::AtMost(sort_key(system.store().now()));
    let query = Query {
        sort,
        limit,
        ..Query::index(Table::Jobs, &shard.to_string())
    };
    let mut pages = system.store().query_pages(query);
    while let Some(items) = pages.next().await? {
        if !items.is_empty() {
            let names = items.iter().filter_map(|item| get_text(item, "job"));
            return Ok(names.map(str::to_owned).collect());
        }
    }
    Ok(Vec::new())
}

/// Leases a due job by moving its due time to the end of the lease. Returns `None` if the job is
/// gone or not due, as when another worker has leased it.
pub async fn lease(system: &System, name: &str) -> Result<Option<Job<AnyTask>>> {
    let store = system.store();
    let key = jobs::key(name);
    let token = random_id();
    let updates = vec![
        UpdateAction::set("due", text(sort_key(store.now() + LEASE_DURATION))),
        UpdateAction::set("token", text(&token)),
        UpdateAction::Remove(PARKED),
    ];
    let is_due = Condition::AtMost("due", text(sort_key(store.now())));
    // The SDK may send the write a second time, after the first has succeeded.
    let is_resent = Condition::Equals("token", text(&token));
    let take_lease =
        Write::update(key.clone(), updates).when(Condition::Any(vec![is_due, is_resent]));
    if !store.write(take_lease).await? {
        return Ok(None);
    }
    let job: Option<Job<AnyTask>> = store
        .get(&key)
        .await?
        .map(serde_dynamo::from_item)
        .transpose()
        .map_err(Error::storage)?;
    Ok(job.filter(|job| job.token == token))
}

/// Makes a job due now, if it is parked.
pub async fn run_now(system: &System, name: &str) -> Result<()> {
    let store = system.store();
    let key = jobs::key(name);
    let set_due = UpdateAction::set("due", text(sort_key(store.now())));
    let make_due = Write::update(key.clone(), vec![set_due]).when(Condition::Exists(PARKED));
    let is_parked = store
        .get(&key)
        .await?
        .is_some_and(|job| job.contains_key(PARKED));
    if is_parked && store.write(make_due).await? {
        system.mark_urgent([name.to_owned()]);
    }
    Ok(())
}

/// Deletes a leased job, unless it has been queued or leased again meanwhile.
pub async fn finish(job: Job<AnyTask>, system: &System) -> Result<()> {
    system.store().write(deletion(&job)).await.map(drop)
}

/// Like [`finish`], and applies `write` in the same transaction, so that a job that runs again
/// after a crash applies it only once.
pub async fn finish_with(job: Job<AnyTask>, system: &System, write: Write) -> Result<()> {
    let store = system.store();
    match store.commit(vec![deletion(&job), write.clone()]).await {
        Ok(true) => Ok(()),
        // The job has been queued again, and that run has a write of its own.
        Ok(false) => store.write(write).await.map(drop),
        // Losing the write is better than running the job again, which would repeat a notice.
        Err(error) => {
            tracing::warn!(%error, job = job.job.as_str(), "a finished job may not have been counted");
            finish(job, system).await
        }
    }
}

fn deletion(job: &Job<AnyTask>) -> Write {
    Write::delete(jobs::key(&job.job)).when(job.lease_condition())
}

/// Ends the lease: saves the job with its `cursor` and `failures`, to run again at `due`. Does
/// nothing if the job has been queued or leased again meanwhile.
pub async fn release(job: Job<AnyTask>, system: &System, due: Timestamp) -> Result<()> {
    system
        .store()
        .write(job.put(job.task.lane(), due)?.when(job.lease_condition()))
        .await
        .map(drop)
}
