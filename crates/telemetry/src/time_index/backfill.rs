//! Adds rows to the time index that were stored before it was turned on, or by another tool.
//!
//! While a domain's backfill job exists, its index is incomplete, and queries refuse to use it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Edit, System},
    domains,
    metrics::{
        ThingAccess, ThingReadings,
        time_index::{queue_backfill, shard_key},
    },
    models::{Domain, Thing},
};
use store::{
    Condition, Error, Key, Name, PageRequest, Query, Result, SortKeyCondition, Store, Stored,
    UpdateAction, Write, get_text,
    pagination::{self, ListSource},
    schema::{TIME_INDEX_SHARD, Table},
    text,
    time_key::parse_sort_key,
};

const THINGS_PER_PAGE: usize = 100;
const ROWS_PER_PAGE: usize = 500;

/// Queues a backfill if the domain has a time index. Call this after registering things that
/// already had rows.
pub async fn restart_backfill(store: &Store, domain: &Name) -> Result<()> {
    if domains::find_live(store, domain)
        .await?
        .is_some_and(|domain| domain.value.time_index)
    {
        store.write(queue_backfill(domain, store.now())?).await?;
    }
    Ok(())
}

/// The cursor of the backfill job, which is stored as JSON.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The last thing that is finished.
    done: Option<String>,
    /// The thing in progress, and the sort key at which to continue.
    begun: Option<(String, String)>,
}

/// Indexes rows until `until`, and updates `cursor` even after an error. Returns `true` if the job
/// is finished.
pub async fn backfill(
    system: &System,
    domain: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<bool> {
    let store = system.store();
    let Some(domain) = domains::find_live(store, domain)
        .await?
        .filter(|domain| domain.value.time_index)
    else {
        return Ok(true);
    };
    let mut progress: Progress = cursor
        .as_deref()
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let outcome = backfill_things(store, &domain, &mut progress, until).await;
    *cursor = Some(serde_json::to_string(&progress).map_err(Error::storage)?);
    outcome
}

async fn backfill_things(
    store: &Store,
    domain: &Stored<Domain>,
    progress: &mut Progress,
    until: Timestamp,
) -> Result<bool> {
    loop {
        let things = ListSource::Query(Query::new(Table::Things, &domain.value.domain));
        let request = PageRequest {
            limit: THINGS_PER_PAGE,
            after: progress.done.clone(),
        };
        let page = pagination::list_entities::<Thing>(store, things, &request, |_| true).await?;
        for listed in page.items {
            let thing_readings = ThingReadings::new(store, domain, listed.item);
            while progress.done.as_ref() != Some(&listed.position) {
                let from = progress
                    .begun
                    .clone()
                    .filter(|(thing, _)| *thing == listed.position)
                    .map(|(_, sort)| sort);
                match backfill_page(&thing_readings, from).await? {
                    Some(next) => progress.begun = Some((listed.position.clone(), next)),
                    None => progress.done = Some(listed.position.clone()),
                }
                if store.now() >= until {
                    return Ok(false);
                }
            }
        }
        let Some(next) = page.next else {
            return Ok(true);
        };
        progress.done = Some(next);
    }
}

/// Indexes one page of the thing's rows. Returns the sort key at which the next page starts.
async fn backfill_page(
    thing_readings: &ThingReadings,
    from: Option<String>,
) -> Result<Option<String>> {
    let sources = thing_readings.sources().await?;
    if sources.has_layout() {
        return Ok(None);
    }
    // The rows could belong to another domain. The job is retried until an operator has resolved
    // that.
    if let Some(error) = sources.ambiguity_error() {
        return Err(error);
    }
    let sort = SortKeyCondition::between(from, None);
    let query = Query {
        sort,
        limit: ROWS_PER_PAGE,
        ..Query::new(Table::Metrics, thing_readings.key().as_str())
    };
    let page = thing_readings.store().query(&query).await?;
    let shard = shard_key(thing_readings.thing());
    let unindexed = page
        .items
        .iter()
        .filter(|item| get_text(item, TIME_INDEX_SHARD) != Some(shard.as_str()));
    add_rows(
        thing_readings,
        &shard,
        unindexed
            .filter_map(|item| get_text(item, "timestamp"))
            .collect(),
    )
    .await?;
    Ok(page
        .next
        .map(|last| Key::from_item(Table::Metrics, &last).sort))
}

/// Sets the index attribute on the rows, except where the key does not sort by time. A deleted row
/// is never re-created.
async fn add_rows(
    thing_readings: &ThingReadings,
    shard: &str,
    mut sort_keys: Vec<&str>,
) -> Result<()> {
    sort_keys.retain(|sort| parse_sort_key(sort).is_some());
    let add = |sort| {
        Write::update(
            thing_readings.key().row_key(sort),
            vec![UpdateAction::set(TIME_INDEX_SHARD, text(shard))],
        )
        .when(Condition::Exists("domain.thing"))
    };
    let writes = sort_keys.into_iter().map(add).collect();
    thing_readings.store().write_each(writes).await
}

/// Adds rows that another tool wrote to the time index, if the domain has one.
pub async fn add_to_time_index(
    thing_access: &ThingAccess<Edit>,
    sort_keys: Vec<&str>,
) -> Result<()> {
    let Some(shard) = thing_access
        .time_index_shard()
        .filter(|_| !sort_keys.is_empty())
    else {
        return Ok(());
    };
    let sources = thing_access.readings_unchecked().sources().await?;
    if sources.has_layout() || sources.ambiguity_error().is_some() {
        return Ok(());
    }
    add_rows(thing_access.readings_unchecked(), shard, sort_keys).await
}
