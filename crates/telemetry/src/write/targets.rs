//! Loads the things that a request writes to, and creates new things.

use std::collections::BTreeMap;

use shared::{
    access::{Access, WriteReadings},
    metrics::{self, ThingAccess, layout},
    models::{Domain, Thing, marks::may_have_aliases},
    retention::EffectiveRetention,
    things,
};
use store::{Attempt, Error, Name, Result, Stored, alias_index, retry_on_conflict};

/// The status of a thing that readings are sent to.
pub enum WriteTarget {
    Writable(Box<ThingAccess<WriteReadings>>),
    Unknown,
    Disabled,
    BeingDeleted,
}

impl WriteTarget {
    /// The thing's retention, or the retention that a new thing would get.
    pub fn retention(&self, domain: &Domain) -> EffectiveRetention {
        match self {
            Self::Writable(thing_access) => thing_access.retention(),
            _ => EffectiveRetention::of_new_thing(domain),
        }
    }

    /// Why the thing accepts no readings. `None` if it accepts them, or can be created.
    pub fn refusal(&self, name: &Name, access: &Access<WriteReadings>) -> Option<Error> {
        let domain = access.domain();
        match self {
            Self::Unknown | Self::BeingDeleted if access.scope().is_some() => Some(
                Error::NotFound("thing in your scope; with a scope, a write creates no thing"),
            ),
            Self::Unknown | Self::BeingDeleted if !domain.auto_create_things => Some(
                Error::NotFound("thing; create it, or turn on the domain's `auto_create_things`"),
            ),
            Self::Writable(_) | Self::Unknown => None,
            Self::BeingDeleted => Some(Error::Conflict {
                code: "being_deleted",
                detail: format!(
                    "the thing `{name}` is still being deleted; try again in a few minutes"
                ),
            }),
            Self::Disabled => Some(Error::Forbidden {
                code: "disabled",
                detail: format!("the thing `{name}` is `disabled` and takes no readings"),
            }),
        }
    }
}

/// Loads the things. The result has an entry for every name.
pub async fn load(
    access: &Access<WriteReadings>,
    names: &[Name],
) -> Result<BTreeMap<Name, WriteTarget>> {
    let mut found = metrics::load_things(access, names, |thing| {
        thing.is_live() && !thing.value.disabled
    })
    .await?;
    Ok(names
        .iter()
        .map(|name| (name.clone(), to_target(access, found.remove(name))))
        .collect())
}

/// Creates an unknown thing. If another request has created it first, or has made its name an alias,
/// returns that request's thing.
pub async fn register_thing(access: &Access<WriteReadings>, name: &Name) -> Result<WriteTarget> {
    access.check_thing(name)?;
    access.require_unscoped("create things")?;
    layout::require_unclaimed_partitions(access.store(), access.domain_name(), vec![name.clone()])
        .await?;
    let thing = retry_on_conflict(|| try_register(access, name)).await?;
    Ok(to_target(access, Some(thing)))
}

async fn try_register(
    access: &Access<WriteReadings>,
    name: &Name,
) -> Result<Attempt<Stored<Thing>>> {
    let names = std::slice::from_ref(name);
    // The cached domain may predate its first alias. A thing with the alias's name would take the
    // device's readings for good, so this one read does not depend on the domain's mark.
    let alias = alias_index::look_up::<Thing>(&access.records(), names)
        .await?
        .remove(0);
    if let Some(owner) = alias.owner {
        return Ok(Attempt::Done(owner));
    }
    let new = things::new_stored(
        access,
        Thing::new(access.domain_name().clone(), name.clone()),
    )?;
    let entry = access
        .audit_log()
        .change_entry("thing", name, None, Some(&new))?;
    let mut writes = Vec::from_iter(entry);
    writes.push(new.conditional_put(None));
    if may_have_aliases(access.stored_domain()) {
        writes.push(alias.require_unchanged());
    }
    if access.store().commit(writes).await? {
        return Ok(Attempt::Done(new));
    }
    let mut found = metrics::load_things(access, names, |_| false).await?;
    Ok(found.remove(name).map_or(Attempt::Conflict, Attempt::Done))
}

pub fn to_target(access: &Access<WriteReadings>, thing: Option<Stored<Thing>>) -> WriteTarget {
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
