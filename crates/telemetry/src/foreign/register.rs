//! Creates the things that only another tool's rows name.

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

/// Stores a thing that only another tool's rows name, unless there is one by now.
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

/// `None` unless the thing and its domain are live. An unknown thing is created if it still has a row at one of the
/// times `seen`.
pub async fn find_or_register_thing(
    system: &System,
    domain: &Name,
    name: &Name,
    seen: &[Timestamp],
) -> Result<Option<ThingAccess<Edit>>> {
    let store = system.store();
    let mut found = metrics::find_live_domain_and_thing(system, domain, name).await?;
    if let (Some(live), None) = &found {
        let new = rule_reviews::mark_enabled(
            Stored::new(Thing::new(domain.clone(), name.clone()))?,
            store.now(),
        );
        let thing_readings = ThingReadings::new(store, live, new.clone());
        if has_any(&thing_readings, seen).await? {
            // No stream record will bring the thing's earlier rows into the time index.
            if live.value.time_index && has_earlier(&thing_readings, seen).await? {
                store
                    .write(time_index::queue_backfill(domain, store.now())?)
                    .await?;
            }
            register_thing(system, live, &new).await?;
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

/// The stream also tells of rows that a purge has removed since. Those must not bring their thing back.
async fn has_any(thing_readings: &ThingReadings, times: &[Timestamp]) -> Result<bool> {
    let Some((first, last)) = times.iter().min().zip(times.iter().max()) else {
        return Ok(false);
    };
    Ok(thing_readings
        .first_row(
            Range {
                from: *first,
                to: just_after(*last),
            },
            Order::Asc,
        )
        .await?
        .is_some())
}

async fn has_earlier(thing_readings: &ThingReadings, times: &[Timestamp]) -> Result<bool> {
    let Some(first) = times.iter().min() else {
        return Ok(false);
    };
    Ok(thing_readings
        .first_row(Range::ALL.before(*first), Order::Desc)
        .await?
        .is_some())
}
