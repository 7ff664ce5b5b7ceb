//! Creates the things that only another tool's rows name.

use jiff::Timestamp;
use series::{Range, time::just_after};
use shared::{
    access::{Edit, System},
    audit_log::Log,
    metrics::{self, History, Order, Series, time_index},
    models::{Domain, Thing},
    rule_reviews,
};
use store::{Freshness, Name, Result, Stored, Write};

/// Stores a thing that only another tool's rows name, unless there is one by now.
pub(crate) async fn register_thing(system: &System, domain: &Stored<Domain>, new: &Stored<Thing>) -> Result<()> {
    let mut writes = vec![new.put_over(None), Write::check(domain.key(), domain.still_live())];
    writes.extend(Log::of_system(system.store(), domain).change("thing", &new.value.thing, None, Some(new))?);
    system.store().commit(writes).await.map(drop)
}

/// `None` unless the thing and its domain are live. An unknown thing is created if it still has a row at one of the
/// times `seen`.
pub async fn find_or_register(
    system: &System,
    domain: &Name,
    name: &Name,
    seen: &[Timestamp],
) -> Result<Option<Series<Edit>>> {
    let store = system.store();
    let mut found = metrics::find_current_thing(system, domain, name).await?;
    if let (Some(live), None) = &found {
        let new = rule_reviews::new_thing(Stored::new(Thing::named(domain.clone(), name.clone()))?, store.now());
        let history = History::new(store, live, new.clone());
        if has_any(&history, seen).await? {
            // No stream record will bring the thing's earlier rows into the time index.
            if live.value.time_index && has_earlier(&history, seen).await? {
                store.write(time_index::queue_fill(domain, store.now())?).await?;
            }
            register_thing(system, live, &new).await?;
            found = metrics::find_thing(system, domain, name, Freshness::Consistent).await?;
        }
    }
    let (domain, thing) = found;
    Ok(domain.zip(thing.filter(Stored::is_live)).map(|(domain, thing)| Series::new(store, &domain, thing)))
}

/// The stream also tells of rows that a purge has removed since. Those must not bring their thing back.
async fn has_any(history: &History, times: &[Timestamp]) -> Result<bool> {
    let Some((first, last)) = times.iter().min().zip(times.iter().max()) else { return Ok(false) };
    Ok(history.first_row(Range { from: *first, to: just_after(*last) }, Order::Asc).await?.is_some())
}

async fn has_earlier(history: &History, times: &[Timestamp]) -> Result<bool> {
    let Some(first) = times.iter().min() else { return Ok(false) };
    Ok(history.first_row(Range::ALL.before(*first), Order::Desc).await?.is_some())
}
