//! Finds the things that a request writes to, and creates those that are new.

use std::collections::BTreeMap;

use shared::{
    access::{Access, WriteReadings},
    metrics::{self, Series, layout},
    models::Thing,
    things,
};
use store::{Name, Result, Stored};

/// What stands behind the name that a reading is for.
pub enum Target {
    Open(Box<Series<WriteReadings>>),
    Unknown,
    Disabled,
    BeingDeleted,
}

pub async fn targets(access: &Access<WriteReadings>, names: &[Name]) -> Result<BTreeMap<Name, Target>> {
    let mut found = metrics::find_things(access, names, |thing| thing.is_live() && !thing.value.disabled).await?;
    Ok(names.iter().map(|name| (name.clone(), target(access, found.remove(name)))).collect())
}

/// Creates an unknown thing. If another request was first, the answer is that one's thing.
pub async fn register(access: &Access<WriteReadings>, name: &Name) -> Result<Target> {
    access.reach(name)?;
    layout::refuse_claimed(access.store(), access.name(), vec![name.clone()]).await?;
    let new = things::fresh(access, Thing::named(access.name().clone(), name.clone()))?;
    let entry = access.log().change("thing", name, None, Some(&new))?;
    if access.store().commit(entry.into_iter().chain([new.put_over(None)]).collect()).await? {
        return Ok(target(access, Some(new)));
    }
    Ok(target(access, metrics::find_things(access, std::slice::from_ref(name), |_| false).await?.remove(name)))
}

fn target(access: &Access<WriteReadings>, thing: Option<Stored<Thing>>) -> Target {
    match thing {
        None => Target::Unknown,
        Some(thing) if !thing.is_live() => Target::BeingDeleted,
        Some(thing) if thing.value.disabled => Target::Disabled,
        Some(thing) => Target::Open(Box::new(Series::new(access.store(), access.stored_domain(), thing))),
    }
}
