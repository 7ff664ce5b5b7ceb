//! Finds the jobs that are due, and lets one worker at a time run each.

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

/// Outlasts the worker's timeout, so that a job has one runner at a time.
pub const LEASE_DURATION: SignedDuration = SignedDuration::from_mins(2);

/// The names of up to `limit` jobs of one shard that are due, longest due first.
pub async fn list_due(system: &System, shard: u8, limit: usize) -> Result<Vec<String>> {
    let sort = SortKeyCondition::AtMost(sort_key(system.store().now()));
    let mut query = Query {
        sort,
        limit,
        ..Query::index(Table::Jobs, &shard.to_string())
    };
    loop {
        let page = system.store().query(&query).await?;
        if !page.items.is_empty() || page.next.is_none() {
            return Ok(page
                .items
                .iter()
                .filter_map(|item| get_text(item, "job").map(str::to_owned))
                .collect());
        }
        query.after = page.next;
    }
}

/// Takes a job that is due, by moving its due time to the end of the lease. `None` if another worker has.
pub async fn lease(system: &System, name: &str) -> Result<Option<Job<AnyTask>>> {
    let store = system.store();
    let key = jobs::key(name);
    let token = random_id();
    let edits = vec![
        UpdateAction::set("due", text(sort_key(store.now() + LEASE_DURATION))),
        UpdateAction::set("token", text(&token)),
        UpdateAction::Remove(PARKED),
    ];
    let is_due = Condition::AtMost("due", text(sort_key(store.now())));
    let is_free = Condition::Any(vec![is_due, Condition::Equals("token", text(&token))]);
    if !store
        .write(Write::update(key.clone(), edits).when(is_free))
        .await?
    {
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
    let due = Write::update(
        jobs::key(name),
        vec![UpdateAction::set("due", text(sort_key(store.now())))],
    )
    .when(Condition::Exists(PARKED));
    if store
        .get(&jobs::key(name))
        .await?
        .is_some_and(|job| job.contains_key(PARKED))
        && store.write(due).await?
    {
        system.mark_urgent([name.to_owned()]);
    }
    Ok(())
}

pub async fn finish(job: Job<AnyTask>, system: &System) -> Result<()> {
    system
        .store()
        .write(Write::delete(jobs::key(&job.job)).when(job.lease_condition()))
        .await
        .map(drop)
}

/// Gives the job back with its `cursor` and `failures`, to go on at `due`.
pub async fn release(job: Job<AnyTask>, system: &System, due: Timestamp) -> Result<()> {
    system
        .store()
        .write(job.put(job.task.lane(), due)?.when(job.lease_condition()))
        .await
        .map(drop)
}
