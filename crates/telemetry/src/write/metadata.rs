//! Saves what a protocol sends about things besides readings: display names, labels, units and
//! InfluxDB retention policies.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use shared::{
    access::{Access, WriteReadings},
    models::Thing,
};
use store::{Error, Name, Result, Stored};

use super::{
    resolve_things::{ResolvedThing, add_missing_metadata, resolve_thing_names},
    sender_name::SenderName,
    targets::register_thing,
};

const IN_FLIGHT: usize = 32;

/// Copies of a request's things, to which an adapter adds metadata. Only a thing that gained
/// metadata is saved, and no stored value is overwritten except a display name that came from the
/// same device.
pub struct MetadataUpdates {
    /// Maps each name as it was sent to the name of its thing.
    names: BTreeMap<String, Name>,
    updates: BTreeMap<Name, MetadataUpdate>,
}

struct MetadataUpdate {
    thing: Thing,
    /// The thing as it was read. `None` if it does not exist yet.
    stored: Option<Stored<Thing>>,
    /// Set only if it changes the thing.
    sender_name: Option<SenderName>,
    /// How many pieces of metadata besides labels the thing had before the request added any.
    metadata_count: usize,
    label_count: usize,
}

impl MetadataUpdate {
    fn of_stored(stored: Stored<Thing>) -> Self {
        Self::new(stored.value.clone(), Some(stored))
    }

    fn new(thing: Thing, stored: Option<Stored<Thing>>) -> Self {
        Self {
            metadata_count: metadata_count(&thing),
            label_count: thing.labels.len(),
            thing,
            stored,
            sender_name: None,
        }
    }

    /// A caller with a scope creates no thing and adds no label, and changes nothing once the
    /// scope's time is over.
    fn needs_saving(&self, access: &Access<WriteReadings>) -> bool {
        let is_scoped = access.scope().is_some();
        if is_scoped && (self.stored.is_none() || !access.sees_present()) {
            return false;
        }
        let has_new_label = !is_scoped && self.thing.labels.len() > self.label_count;
        let has_more = has_new_label || metadata_count(&self.thing) > self.metadata_count;
        !self.thing.disabled && (has_more || self.sender_name.is_some())
    }
}

fn metadata_count(thing: &Thing) -> usize {
    usize::from(thing.name.is_some()) + thing.units.len() + thing.influx_policies.len()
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
        for (name, sent_name) in sanitized.iter().zip(sent_names) {
            let resolved_thing = &resolved[name];
            let update = updates
                .entry(resolved_thing.name().clone())
                .or_insert_with(|| match resolved_thing {
                    ResolvedThing::Known(thing) => MetadataUpdate::of_stored(Stored::clone(thing)),
                    ResolvedThing::New(name) => MetadataUpdate::new(
                        Thing::new(access.domain_name().clone(), name.clone()),
                        None,
                    ),
                });
            update.thing.set_name_if_absent(sent_name);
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

    /// Gives the thing the name that a network server has for `device`, unless the thing's display
    /// name was set by a user or by another device.
    pub fn follow_device_name(&mut self, sent_name: &str, device: &str, name: &str) {
        let thing = self.thing_name(sent_name);
        if let Some(update) = self.updates.get_mut(&thing) {
            let sent = SenderName::new(device, name);
            let is_change = sent.changes(&update.thing, update.stored.as_ref());
            update.sender_name = is_change.then_some(sent);
        }
    }

    pub fn exists(&self, sent_name: &str) -> bool {
        self.updates
            .get(&self.thing_name(sent_name))
            .is_some_and(|update| update.stored.is_some())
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
                && update.needs_saving(access)
                && (update.stored.is_some() || access.domain().auto_create_things)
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
        let changed = self
            .updates
            .values()
            .filter(|update| update.needs_saving(access));
        let saves: Vec<_> = changed.map(|update| save(access, update)).collect();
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
    if update.stored.is_none() {
        Box::pin(register_thing(access, &update.thing.thing)).await?;
    }
    match Box::pin(add_missing_metadata(access, &update.thing, None)).await {
        Ok(stored) => *update = MetadataUpdate::of_stored(stored),
        Err(error) if error.is_outage() => return Err(error),
        // The thing has no room for more metadata, or is being deleted. `MetadataUpdates::save` or
        // the write reports that.
        Err(_) => {}
    }
    Ok(())
}

async fn save(access: &Access<WriteReadings>, update: &MetadataUpdate) -> Result<Option<String>> {
    let thing = &update.thing;
    match Box::pin(add_missing_metadata(
        access,
        thing,
        update.sender_name.as_ref(),
    ))
    .await
    {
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
