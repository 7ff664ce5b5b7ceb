//! Counts, once, the readings that an installation stored before it counted usage.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use series::Range;
use shared::{
    access::System,
    jobs::{self, JobOutcome, Task},
    models::Thing,
};
use store::{Condition, Key, Query, Result, Store, Stored, Write, schema::Table};

use crate::{counting::CountThing, cursor, keys};

const CHECK_INTERVAL: SignedDuration = SignedDuration::from_hours(1);
const THINGS_PER_RUN: usize = 200;

/// The job that queues a count of all days for every thing of every domain.
#[derive(Debug, Serialize, Deserialize)]
pub struct CountAllThings {}

impl Task for CountAllThings {
    const KIND: &'static str = "count_all_things";

    fn subject(&self) -> String {
        String::new()
    }
}

/// Queues [`CountAllThings`], unless that has ever been done. A process looks once an hour, so a
/// failure is only logged.
pub async fn start_counting(system: &System) {
    let store = system.store();
    if store.is_budget_spent() || store.count_in_window("start counting usage", CHECK_INTERVAL) > 1
    {
        return;
    }
    if let Err(error) = queue_once(store).await {
        tracing::warn!(%error, "could not start the first count of usage");
    }
}

async fn queue_once(store: &Store) -> Result<()> {
    let marker = Key::new(Table::Records, keys::INSTALLATION, "started");
    if store
        .query_all(Query::single_item(marker.clone()))
        .await?
        .is_empty()
    {
        let writes = vec![
            Write::put(Table::Records, marker.to_item()).when(Condition::Missing("record")),
            jobs::queue(&CountAllThings {}, store.now())?,
        ];
        store.commit(writes).await?;
    }
    Ok(())
}

/// Runs a [`CountAllThings`] job for one page of things.
pub async fn count_all_things(system: &System, cursor: &mut Option<String>) -> Result<JobOutcome> {
    let store = system.store();
    let after: Option<(String, String)> = cursor::load(cursor)?;
    let after = after.map(|(domain, thing)| Key::new(Table::Things, &domain, &thing).to_item());
    let page = store.scan(Table::Things, after, THINGS_PER_RUN).await?;
    let mut writes = Vec::new();
    for thing in page.items.into_iter().filter_map(Stored::<Thing>::decode) {
        let task = CountThing {
            domain: thing.value.domain,
            thing: thing.value.thing,
            days: Range::ALL,
        };
        writes.push(jobs::queue(&task, store.now())?);
    }
    store.write_each(writes).await?;
    let Some(last) = page.next.map(|key| Key::from_item(Table::Things, &key)) else {
        return Ok(JobOutcome::Done);
    };
    cursor::save(cursor, &(last.partition, last.sort))?;
    Ok(JobOutcome::RunAgainAt(store.now()))
}
