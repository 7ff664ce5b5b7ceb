//! Getting rows into the time index that were stored without it: before it was turned on, or by another tool.
//!
//! While a domain's fill job exists, its index is incomplete and is not read.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Edit as EditAccess, System, View},
    domains,
    jobs::{self, Task},
    metrics::{
        ThingAccess, ThingReadings,
        layout::things_with_layout,
        time_index::{queue_backfill, shard_key},
    },
    models::{Domain, Thing},
    tasks::FillTimeIndex,
};
use store::{
    Condition, Error, Key, Name, PageRequest, Query, Result, SortKeyCondition, Store, Stored,
    UpdateAction, Write, get_text,
    pagination::{self, ListSource},
    schema::{TIME_INDEX_SHARD, Table},
    text,
    time_key::parse_sort_key,
};

use crate::{ThingFilter, select_things};

const THINGS_PER_PAGE: usize = 100;
const ROWS_PER_PAGE: usize = 500;

/// For when things have been registered whose rows were there before.
pub async fn restart_backfill(store: &Store, domain: &Name) -> Result<()> {
    if domains::find_live(store, domain)
        .await?
        .is_some_and(|domain| domain.value.time_index)
    {
        store.write(queue_backfill(domain, store.now())?).await?;
    }
    Ok(())
}

/// The cursor of the fill job.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The things up to this one are done.
    done: Option<String>,
    /// The thing that has been begun, and the sort key at which it goes on.
    begun: Option<(String, String)>,
}

/// Works until `until`, and keeps `cursor` at its place. Returns whether the index is complete.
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
    let outcome = fill_things(store, &domain, &mut progress, until).await;
    *cursor = Some(serde_json::to_string(&progress).map_err(Error::storage)?);
    outcome
}

async fn fill_things(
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
                match fill_page(&thing_readings, from).await? {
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

/// Indexes one page of the thing's rows. Returns the sort key at which the next starts.
async fn fill_page(thing_readings: &ThingReadings, from: Option<String>) -> Result<Option<String>> {
    let sources = thing_readings.sources().await?;
    if sources.has_layout() {
        return Ok(None);
    }
    // The rows could be another domain's. The job is retried until an operator has settled that.
    if let Some(dispute) = sources.ambiguity_error() {
        return Err(dispute);
    }
    let sort = SortKeyCondition::between(from, None);
    let query = Query {
        sort,
        limit: ROWS_PER_PAGE,
        ..Query::new(Table::Metrics, thing_readings.key().as_str())
    };
    let page = thing_readings.store().query(&query).await?;
    let slot = shard_key(thing_readings.thing());
    let lacking = page
        .items
        .iter()
        .filter(|item| get_text(item, TIME_INDEX_SHARD) != Some(slot.as_str()));
    add_rows(
        thing_readings,
        &slot,
        lacking
            .filter_map(|item| get_text(item, "timestamp"))
            .collect(),
    )
    .await?;
    Ok(page
        .next
        .map(|last| Key::from_item(Table::Metrics, &last).sort))
}

/// It never re-creates a row, and leaves out those whose keys do not sort by time.
async fn add_rows(
    thing_readings: &ThingReadings,
    slot: &str,
    mut sort_keys: Vec<&str>,
) -> Result<()> {
    sort_keys.retain(|sort| parse_sort_key(sort).is_some());
    let add = |sort| {
        Write::update(
            thing_readings.key().row_key(sort),
            vec![UpdateAction::set(TIME_INDEX_SHARD, text(slot))],
        )
        .when(Condition::Exists("domain.thing"))
    };
    let writes = sort_keys.into_iter().map(add).collect();
    thing_readings.store().write_each(writes).await
}

/// Adds rows that another tool wrote to the time index, if the domain has one.
pub async fn add_to_time_index(
    thing_access: &ThingAccess<EditAccess>,
    sort_keys: Vec<&str>,
) -> Result<()> {
    let Some(slot) = thing_access
        .time_index_shard()
        .filter(|_| !sort_keys.is_empty())
    else {
        return Ok(());
    };
    let sources = thing_access.readings_unchecked().sources().await?;
    if sources.has_layout() || sources.ambiguity_error().is_some() {
        return Ok(());
    }
    add_rows(thing_access.readings_unchecked(), slot, sort_keys).await
}

/// The chosen things that must be read beside the time index, because their rows have keys that do not sort
/// by time. Fails unless the index has the rows of all other things.
pub async fn unindexed_things(
    access: &Access<View>,
    thing_filter: &ThingFilter,
) -> Result<Vec<ThingReadings>> {
    if !access.domain().time_index {
        return Err(Error::invalid(
            "via",
            "this domain does not have `time_index`; turn it on, or leave `via` out",
        ));
    }
    if access
        .store()
        .get(&jobs::key(
            &FillTimeIndex {
                domain: access.domain_name().clone(),
            }
            .name(),
        ))
        .await?
        .is_some()
    {
        let detail = "the time index is still being filled with earlier readings, and the reply would lack some; \
                      leave `via` out, or try again later";
        return Err(Error::Conflict {
            code: "index_filling",
            detail: detail.into(),
        });
    }
    let mut names = things_with_layout(access.store(), access.domain_name()).await?;
    names.retain(|name| thing_filter.names.is_empty() || thing_filter.names.contains(name));
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let request = PageRequest {
        limit: names.len(),
        after: None,
    };
    Ok(select_things(
        access,
        &ThingFilter {
            names,
            labels: thing_filter.labels.clone(),
        },
        &request,
    )
    .await?
    .things)
}
