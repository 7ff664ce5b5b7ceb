//! Saves what a protocol sends about things besides readings: display names, labels, units and
//! InfluxDB retention policies.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use shared::{
    access::{Access, WriteReadings},
    models::{HardwareAddress, Thing},
};
use store::{Error, Name, Result};

use super::{
    resolve_things::{ResolvedThing, add_missing_metadata, resolve_thing_names},
    targets::register_thing,
};

const IN_FLIGHT: usize = 32;

/// Copies of a request's things, to which an adapter adds metadata. Only a thing that gained
/// metadata is saved, and a stored value is never overwritten.
pub struct MetadataUpdates {
    /// Maps each name as it was sent to the name of its thing.
    names: BTreeMap<String, Name>,
    updates: BTreeMap<Name, MetadataUpdate>,
}

struct MetadataUpdate {
    thing: Thing,
    exists: bool,
    /// How many pieces of metadata the thing had before the request added any.
    metadata_count: usize,
}

impl MetadataUpdate {
    fn new(thing: Thing, exists: bool) -> Self {
        Self {
            metadata_count: metadata_count(&thing),
            thing,
            exists,
        }
    }

    fn needs_saving(&self) -> bool {
        !self.thing.disabled && metadata_count(&self.thing) > self.metadata_count
    }
}

fn metadata_count(thing: &Thing) -> usize {
    usize::from(thing.name.is_some())
        + thing.labels.len()
        + thing.units.len()
        + thing.influx_policies.len()
}

impl MetadataUpdates {
    /// Loads the things that these names refer to. The write that follows finds them in the cache.
    pub async fn read(access: &Access<WriteReadings>, sent_names: BTreeSet<&str>) -> Result<Self> {
        let sanitized: Vec<Name> = sent_names
            .iter()
            .map(|sent_name| Name::sanitize(sent_name))
            .collect();
        let resolved = resolve_thing_names(access, &sanitized).await?;
        let mut names = BTreeMap::new();
        let mut updates = BTreeMap::new();
        for (resolved_thing, sent_name) in
            sanitized.iter().map(|name| &resolved[name]).zip(sent_names)
        {
            let update = updates
                .entry(resolved_thing.name().clone())
                .or_insert_with(|| match resolved_thing {
                    ResolvedThing::Known(thing) => MetadataUpdate::new(Thing::clone(thing), true),
                    ResolvedThing::New(name) => MetadataUpdate::new(
                        Thing::new(access.domain_name().clone(), name.clone()),
                        false,
                    ),
                });
            if !HardwareAddress::is_same(sent_name, resolved_thing.name()) {
                update.thing.set_name_if_absent(sent_name);
            }
            names.insert(sent_name.to_owned(), resolved_thing.name().clone());
        }
        Ok(Self { names, updates })
    }

    /// The name of the thing that a sent name refers to.
    pub fn thing_name(&self, sent_name: &str) -> Name {
        self.names
            .get(sent_name)
            .cloned()
            .unwrap_or_else(|| Name::sanitize(sent_name))
    }

    /// The copy to add metadata to. `None` if the name was not passed to [`Self::read`].
    pub fn thing_mut(&mut self, sent_name: &str) -> Option<&mut Thing> {
        self.updates
            .get_mut(self.names.get(sent_name)?)
            .map(|update| &mut update.thing)
    }

    pub fn exists(&self, sent_name: &str) -> bool {
        self.updates
            .get(&self.thing_name(sent_name))
            .is_some_and(|update| update.exists)
    }

    /// Saves the named things **before** their readings are written, and creates them if the domain
    /// allows that.
    ///
    /// Use this for metadata that decides where readings go. If another request saved a value
    /// first, the copy has that value afterwards.
    pub async fn save_before_write(
        &mut self,
        access: &Access<WriteReadings>,
        sent_names: &BTreeSet<&str>,
    ) -> Result<()> {
        let chosen: BTreeSet<Name> = sent_names
            .iter()
            .map(|sent_name| self.thing_name(sent_name))
            .collect();
        let mut saves = Vec::new();
        for (name, update) in &mut self.updates {
            if chosen.contains(name)
                && update.needs_saving()
                && (update.exists || access.domain().auto_create_things)
            {
                saves.push(create_and_save(access, update));
            }
        }
        let results: Vec<_> = stream::iter(saves)
            .buffer_unordered(IN_FLIGHT)
            .collect()
            .await;
        results.into_iter().collect()
    }

    /// Call this after the readings are written, because the write creates new things. Returns a
    /// warning for each thing that could not be saved.
    pub async fn save(&self, access: &Access<WriteReadings>) -> Result<Vec<String>> {
        let changed = self.updates.values().filter(|update| update.needs_saving());
        let saves: Vec<_> = changed.map(|update| save(access, &update.thing)).collect();
        let results: Vec<_> = stream::iter(saves)
            .buffer_unordered(IN_FLIGHT)
            .collect()
            .await;
        results.into_iter().filter_map(Result::transpose).collect()
    }
}

async fn create_and_save(
    access: &Access<WriteReadings>,
    update: &mut MetadataUpdate,
) -> Result<()> {
    if !update.exists {
        Box::pin(register_thing(access, &update.thing.thing)).await?;
    }
    match Box::pin(add_missing_metadata(access, &update.thing)).await {
        Ok(stored) => *update = MetadataUpdate::new(stored, true),
        Err(error) if error.is_outage() => return Err(error),
        // The thing has no room for more metadata, or is being deleted. `MetadataUpdates::save` or
        // the write reports that.
        Err(_) => {}
    }
    Ok(())
}

async fn save(access: &Access<WriteReadings>, thing: &Thing) -> Result<Option<String>> {
    match Box::pin(add_missing_metadata(access, thing)).await {
        // The thing is not found if all its readings were refused, because it was then never
        // created.
        Ok(_) | Err(Error::NotFound(_)) => Ok(None),
        Err(error) if error.is_outage() => Err(error),
        Err(error) => Ok(Some(format!(
            "`{}` did not get its new labels and units: {error}",
            thing.thing
        ))),
    }
}
