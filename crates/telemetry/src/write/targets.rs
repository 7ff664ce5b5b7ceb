//! Finds the things that a request writes to, and creates those that are new.

use std::collections::BTreeMap;

use shared::{
    access::{Access, WriteReadings},
    metrics::{self, ThingAccess, layout},
    models::Thing,
    things,
};
use store::{Name, Result, Stored};

/// What stands behind the name that a reading is for.
pub enum WriteTarget {
    Writable(Box<ThingAccess<WriteReadings>>),
    Unknown,
    Disabled,
    BeingDeleted,
}

pub async fn write_targets(
    access: &Access<WriteReadings>,
    names: &[Name],
) -> Result<BTreeMap<Name, WriteTarget>> {
    let mut found = metrics::load_things(access, names, |thing| {
        thing.is_live() && !thing.value.disabled
    })
    .await?;
    Ok(names
        .iter()
        .map(|name| (name.clone(), target(access, found.remove(name))))
        .collect())
}

/// Creates an unknown thing. If another request was first, the answer is that one's thing.
pub async fn register_thing(access: &Access<WriteReadings>, name: &Name) -> Result<WriteTarget> {
    access.check_thing(name)?;
    layout::require_unclaimed_partitions(access.store(), access.domain_name(), vec![name.clone()])
        .await?;
    let new = things::new_stored(
        access,
        Thing::new(access.domain_name().clone(), name.clone()),
    )?;
    let entry = access
        .audit_log()
        .change_entry("thing", name, None, Some(&new))?;
    if access
        .store()
        .commit(
            entry
                .into_iter()
                .chain([new.conditional_put(None)])
                .collect(),
        )
        .await?
    {
        return Ok(target(access, Some(new)));
    }
    Ok(target(
        access,
        metrics::load_things(access, std::slice::from_ref(name), |_| false)
            .await?
            .remove(name),
    ))
}

fn target(access: &Access<WriteReadings>, thing: Option<Stored<Thing>>) -> WriteTarget {
    match thing {
        None => WriteTarget::Unknown,
        Some(thing) if !thing.is_live() => WriteTarget::BeingDeleted,
        Some(thing) if thing.value.disabled => WriteTarget::Disabled,
        Some(thing) => WriteTarget::Writable(Box::new(ThingAccess::new(
            access.store(),
            access.stored_domain(),
            thing,
        ))),
    }
}
