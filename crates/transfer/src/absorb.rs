//! Starts absorbing another thing, such as the thing that a new sensor has made for itself.

use jiff::Timestamp;
use serde_json::json;
use series::Range;
use shared::{
    access::{Access, Edit},
    metrics::ThingReadings,
    models::{Thing, marks},
};
use store::{Attempt, Error, Name, Result, entity, retry_on_conflict};

use crate::{
    conflicts, corrections,
    model::{Kind, Place, Transfer},
    records,
    source::{Source, conflict, require_retained},
    switch::{Switch, take_over_names},
};

/// Which readings a thing takes over.
pub struct Absorption {
    /// The thing that is absorbed.
    pub other: Name,
    /// `None` takes all its readings.
    pub from: Option<Timestamp>,
    /// Whether its readings before `from` may be dropped.
    pub discard: bool,
}

/// Gives `thing` the readings and the names of the other thing, which is deleted.
pub async fn absorb(
    access: &Access<Edit>,
    thing: &Name,
    absorption: &Absorption,
) -> Result<Transfer> {
    let other = &absorption.other;
    if thing == other {
        return Err(Error::invalid("thing", "a thing cannot absorb itself"));
    }
    let place = Place::new(access.domain_name(), thing);
    if let Some(running) = records::find_running(access, Kind::Absorb, other, &place).await? {
        return Ok(running);
    }
    retry_on_conflict(|| Box::pin(try_absorb(access, thing, absorption))).await
}

async fn try_absorb(
    access: &Access<Edit>,
    thing: &Name,
    absorption: &Absorption,
) -> Result<Attempt<Transfer>> {
    let store = access.store();
    let other = &absorption.other;
    let old = entity::load::<Thing>(store, &Thing::key(access.domain_name(), thing)).await?;
    marks::require_no_transfer(&old)?;
    let source = match Source::load(access, other).await {
        Err(Error::NotFound("thing")) => {
            let detail = format!(
                "there is no thing `{other}`; to let a device of that name write here, add it to `aliases`"
            );
            return Err(Error::invalid("thing", detail));
        }
        loaded => loaded?,
    };
    let readings = ThingReadings::new(store, &source.domain, old.clone()).strict();
    let range = range_to_copy(&source, absorption).await?;
    let first = source.first_time(range).await?;
    require_retained(
        &readings,
        first,
        "lengthen its `retention`, or give a later `from`",
    )?;
    if let Some(first) = first {
        Box::pin(conflicts::require_none(
            &source.readings,
            &readings,
            range.since(first),
        ))
        .await?;
    }

    let mut value = old.value.clone();
    take_over_names(&mut value, &source.thing().value);
    let start = first.unwrap_or(access.now().max(range.from));
    value.corrections = corrections::merge(&source.thing().value, &readings, start).await?;
    let target = old.next_version(value)?;

    let mut after = json!(target);
    after["absorbed"] = json!(other);
    after["discarded_before"] = json!(absorption.from.filter(|_| absorption.discard));
    after["revoked_keys"] = json!(source.revoked_keys());
    let log = access.audit_log();
    let entry = log.action_entry("thing.absorbed", thing, &json!(old), &after)?;
    let switch = Switch {
        kind: Kind::Absorb,
        source: &source,
        target_domain: &source.domain,
        old_target: Some(&old),
        target,
        from: range.from,
        audit_entries: vec![entry],
    };
    switch.commit().await
}

/// Without `discard` the range has no start of its own, so that it also has any earlier readings
/// that a device uploads just after this check.
async fn range_to_copy(source: &Source, absorption: &Absorption) -> Result<Range> {
    let retained = source.readings.retained_range();
    let Some(from) = absorption.from else {
        return Ok(retained);
    };
    if absorption.discard {
        return Ok(retained.since(from));
    }
    let Some(first) = source.first_time(retained.before(from)).await? else {
        return Ok(retained);
    };
    let detail = format!(
        "`{}` has readings before `from`, the first at {first}; give an earlier `from`, or add `discard` to drop them",
        absorption.other
    );
    Err(conflict("earlier_readings", detail))
}
