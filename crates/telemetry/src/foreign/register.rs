//! Creates things that are known only from rows that another tool wrote.

use jiff::Timestamp;
use series::{Range, time::just_after};
use shared::{
    access::{Edit, System},
    audit_log::AuditLog,
    metrics::{self, Order, ThingAccess, ThingReadings, time_index},
    models::{Domain, Thing},
    rule_reviews,
};
use store::{Name, ReadConsistency, Result, Stored, Write};

/// Stores the new thing. Does nothing if the thing exists by now, or if its domain has been
/// deleted.
pub(crate) async fn register_thing(
    system: &System,
    domain: &Stored<Domain>,
    new: &Stored<Thing>,
) -> Result<()> {
    let mut writes = vec![
        new.conditional_put(None),
        Write::check(domain.key(), domain.live_condition()),
    ];
    writes.extend(AuditLog::for_system(system.store(), domain).change_entry(
        "thing",
        &new.value.thing,
        None,
        Some(new),
    )?);
    system.store().commit(writes).await.map(drop)
}

/// Returns `None` unless the thing and its domain are live. An unknown thing is created if it still
/// has a row between the first and last of `row_times`.
pub async fn find_or_register_thing(
    system: &System,
    domain: &Name,
    name: &Name,
    row_times: &[Timestamp],
) -> Result<Option<ThingAccess<Edit>>> {
    let store = system.store();
    let mut found = metrics::find_live_domain_and_thing(system, domain, name).await?;
    if let (Some(stored_domain), None) = &found {
        let new = rule_reviews::mark_enabled(
            Stored::new(Thing::new(domain.clone(), name.clone()))?,
            store.now(),
        );
        let thing_readings = ThingReadings::new(store, stored_domain, new.clone());
        if has_row_between(&thing_readings, row_times).await? {
            // The thing's earlier rows have no stream record to come, so only a backfill can index
            // them.
            if stored_domain.value.time_index && has_row_before(&thing_readings, row_times).await? {
                store
                    .write(time_index::queue_backfill(domain, store.now())?)
                    .await?;
            }
            register_thing(system, stored_domain, &new).await?;
            found =
                metrics::find_domain_and_thing(system, domain, name, ReadConsistency::Consistent)
                    .await?;
        }
    }
    let (domain, thing) = found;
    Ok(domain
        .zip(thing.filter(Stored::is_live))
        .map(|(domain, thing)| ThingAccess::new(store, &domain, thing)))
}

/// The stream also reports rows that a purge has since removed, which must not bring their thing
/// back.
async fn has_row_between(thing_readings: &ThingReadings, times: &[Timestamp]) -> Result<bool> {
    let Some((first, last)) = times.iter().min().zip(times.iter().max()) else {
        return Ok(false);
    };
    let range = Range {
        from: *first,
        to: just_after(*last),
    };
    Ok(thing_readings.first_row(range, Order::Asc).await?.is_some())
}

async fn has_row_before(thing_readings: &ThingReadings, times: &[Timestamp]) -> Result<bool> {
    let Some(first) = times.iter().min() else {
        return Ok(false);
    };
    Ok(thing_readings
        .first_row(Range::ALL.before(*first), Order::Desc)
        .await?
        .is_some())
}
