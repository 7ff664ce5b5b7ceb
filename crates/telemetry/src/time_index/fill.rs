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
        History, Series,
        layout::things_with_layout,
        time_index::{queue_fill, slot_of},
    },
    models::{Domain, Thing},
    tasks::FillTimeIndex,
};
use store::{
    Condition, Edit, Error, Key, Name, PageRequest, Query, Result, SortKeys, Store, Stored, Write,
    list::{self, Source},
    schema::{SLOT, Table},
    text, text_of,
    time_key::parse_sort_key,
};

use crate::{Choice, choose};

const THINGS_PER_PAGE: usize = 100;
const ROWS_PER_PAGE: usize = 500;

/// For when things have been registered whose rows were there before.
pub async fn refill(store: &Store, domain: &Name) -> Result<()> {
    if domains::current(store, domain).await?.is_some_and(|domain| domain.value.time_index) {
        store.write(queue_fill(domain, store.now())?).await?;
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
pub async fn fill(system: &System, domain: &Name, cursor: &mut Option<String>, until: Timestamp) -> Result<bool> {
    let store = system.store();
    let Some(domain) = domains::current(store, domain).await?.filter(|domain| domain.value.time_index) else {
        return Ok(true);
    };
    let mut progress: Progress = cursor.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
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
        let things = Source::Query(Query::new(Table::Things, &domain.value.domain));
        let request = PageRequest { limit: THINGS_PER_PAGE, after: progress.done.clone() };
        let page = list::entities::<Thing>(store, things, &request, |_| true).await?;
        for listed in page.items {
            let history = History::new(store, domain, listed.item);
            while progress.done.as_ref() != Some(&listed.position) {
                let from = progress.begun.clone().filter(|(thing, _)| *thing == listed.position).map(|(_, sort)| sort);
                match fill_page(&history, from).await? {
                    Some(next) => progress.begun = Some((listed.position.clone(), next)),
                    None => progress.done = Some(listed.position.clone()),
                }
                if store.now() >= until {
                    return Ok(false);
                }
            }
        }
        let Some(next) = page.next else { return Ok(true) };
        progress.done = Some(next);
    }
}

/// Indexes one page of the thing's rows. Returns the sort key at which the next starts.
async fn fill_page(history: &History, from: Option<String>) -> Result<Option<String>> {
    let sources = history.sources().await?;
    if sources.has_layout() {
        return Ok(None);
    }
    // The rows could be another domain's. The job is retried until an operator has settled that.
    if let Some(dispute) = sources.dispute() {
        return Err(dispute);
    }
    let sort = SortKeys::between(from, None);
    let query = Query { sort, limit: ROWS_PER_PAGE, ..Query::new(Table::Metrics, history.key().as_str()) };
    let page = history.store().query(&query).await?;
    let slot = slot_of(history.thing());
    let lacking = page.items.iter().filter(|item| text_of(item, SLOT) != Some(slot.as_str()));
    add_rows(history, &slot, lacking.filter_map(|item| text_of(item, "timestamp")).collect()).await?;
    Ok(page.next.map(|last| Key::of(Table::Metrics, &last).sort))
}

/// It never re-creates a row, and leaves out those whose keys do not sort by time.
async fn add_rows(history: &History, slot: &str, mut sort_keys: Vec<&str>) -> Result<()> {
    sort_keys.retain(|sort| parse_sort_key(sort).is_some());
    let add = |sort| {
        Write::update(history.key().row(sort), vec![Edit::set(SLOT, text(slot))])
            .when(Condition::Exists("domain.thing"))
    };
    let writes = sort_keys.into_iter().map(add).collect();
    history.store().write_each(writes).await
}

/// Adds rows that another tool wrote to the time index, if the domain has one.
pub async fn add_to_time_index(series: &Series<EditAccess>, sort_keys: Vec<&str>) -> Result<()> {
    let Some(slot) = series.slot().filter(|_| !sort_keys.is_empty()) else { return Ok(()) };
    let sources = series.history_unchecked().sources().await?;
    if sources.has_layout() || sources.dispute().is_some() {
        return Ok(());
    }
    add_rows(series.history_unchecked(), slot, sort_keys).await
}

/// The chosen things that must be read beside the time index, because their rows have keys that do not sort
/// by time. Fails unless the index has the rows of all other things.
pub async fn beside_time_index(access: &Access<View>, choice: &Choice) -> Result<Vec<History>> {
    if !access.domain().time_index {
        return Err(Error::invalid("via", "this domain does not have `time_index`; turn it on, or leave `via` out"));
    }
    if access.store().get(&jobs::key(&FillTimeIndex { domain: access.name().clone() }.name())).await?.is_some() {
        let detail = "the time index is still being filled with earlier readings, and the reply would lack some; \
                      leave `via` out, or try again later";
        return Err(Error::Conflict { code: "index_filling", detail: detail.into() });
    }
    let mut names = things_with_layout(access.store(), access.name()).await?;
    names.retain(|name| choice.names.is_empty() || choice.names.contains(name));
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let request = PageRequest { limit: names.len(), after: None };
    Ok(choose(access, &Choice { names, labels: choice.labels.clone() }, &request).await?.things)
}
