//! What a protocol says about things besides their readings: display names, labels, units and retention policies.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use shared::{
    access::{Access, WriteReadings},
    models::{HardwareAddress, Thing},
};
use store::{Error, Name, Result};

use super::{
    resolve_things::{add_missing_metadata, resolve_thing_names},
    targets::register_thing,
};
use crate::ResolvedThing;

const IN_FLIGHT: usize = 32;

/// Copies of a request's things, to fill gaps in. Only a thing that gained something is written.
pub struct MetadataUpdates {
    /// The thing's name for each name as it was sent.
    names: BTreeMap<String, Name>,
    updates: BTreeMap<Name, MetadataUpdate>,
}

struct MetadataUpdate {
    thing: Thing,
    exists: bool,
    /// How much the stored thing has.
    extent: usize,
}

impl MetadataUpdate {
    fn new(thing: Thing, exists: bool) -> Self {
        Self {
            extent: extent(&thing),
            thing,
            exists,
        }
    }

    fn needs_saving(&self) -> bool {
        !self.thing.disabled && extent(&self.thing) > self.extent
    }
}

fn extent(thing: &Thing) -> usize {
    usize::from(thing.name.is_some())
        + thing.labels.len()
        + thing.units.len()
        + thing.influx_policies.len()
}

impl MetadataUpdates {
    /// The things that senders call so. The write that follows finds them in the cache.
    pub async fn read(access: &Access<WriteReadings>, written: BTreeSet<&str>) -> Result<Self> {
        let wanted: Vec<Name> = written
            .iter()
            .map(|written| Name::sanitize(written))
            .collect();
        let senders = resolve_thing_names(access, &wanted).await?;
        let mut names = BTreeMap::new();
        let mut metadata = BTreeMap::new();
        for (sender, written) in wanted.iter().map(|name| &senders[name]).zip(written) {
            let sketch = metadata
                .entry(sender.name().clone())
                .or_insert_with(|| match sender {
                    ResolvedThing::Known(thing) => MetadataUpdate::new(Thing::clone(thing), true),
                    ResolvedThing::New(name) => MetadataUpdate::new(
                        Thing::new(access.domain_name().clone(), name.clone()),
                        false,
                    ),
                });
            if !HardwareAddress::is_same(written, sender.name()) {
                sketch.thing.set_name_if_absent(written);
            }
            names.insert(written.to_owned(), sender.name().clone());
        }
        Ok(Self {
            names,
            updates: metadata,
        })
    }

    /// The name of the thing that a sender calls so.
    pub fn thing_name(&self, written: &str) -> Name {
        self.names
            .get(written)
            .cloned()
            .unwrap_or_else(|| Name::sanitize(written))
    }

    /// `None` for a name that was not read.
    pub fn thing_mut(&mut self, written: &str) -> Option<&mut Thing> {
        self.updates
            .get_mut(self.names.get(written)?)
            .map(|sketch| &mut sketch.thing)
    }

    pub fn exists(&self, written: &str) -> bool {
        self.updates
            .get(&self.thing_name(written))
            .is_some_and(|sketch| sketch.exists)
    }

    /// Saves some of the things **before** their readings are written, and creates them if the domain allows that.
    /// This is for what decides where readings go: if another request was first, the sketch then has that one's values.
    pub async fn save_before_write(
        &mut self,
        access: &Access<WriteReadings>,
        written: &BTreeSet<&str>,
    ) -> Result<()> {
        let chosen: BTreeSet<Name> = written
            .iter()
            .map(|written| self.thing_name(written))
            .collect();
        let mut saves = Vec::new();
        for (name, sketch) in &mut self.updates {
            if chosen.contains(name)
                && sketch.needs_saving()
                && (sketch.exists || access.domain().auto_create_things)
            {
                saves.push(create_and_save(access, sketch));
            }
        }
        let results: Vec<_> = stream::iter(saves)
            .buffer_unordered(IN_FLIGHT)
            .collect()
            .await;
        results.into_iter().collect()
    }

    /// Call this after the readings were written, which is what creates their things. Returns warnings.
    pub async fn save(&self, access: &Access<WriteReadings>) -> Result<Vec<String>> {
        let grown = self.updates.values().filter(|sketch| sketch.needs_saving());
        let saves: Vec<_> = grown.map(|sketch| save(access, &sketch.thing)).collect();
        let results: Vec<_> = stream::iter(saves)
            .buffer_unordered(IN_FLIGHT)
            .collect()
            .await;
        results.into_iter().filter_map(Result::transpose).collect()
    }
}

async fn create_and_save(
    access: &Access<WriteReadings>,
    sketch: &mut MetadataUpdate,
) -> Result<()> {
    if !sketch.exists {
        Box::pin(register_thing(access, &sketch.thing.thing)).await?;
    }
    match Box::pin(add_missing_metadata(access, &sketch.thing)).await {
        Ok(stored) => *sketch = MetadataUpdate::new(stored, true),
        Err(error) if error.is_outage() => return Err(error),
        // The thing is full or being deleted. `MetadataUpdates::save` or the write reports that.
        Err(_) => {}
    }
    Ok(())
}

async fn save(access: &Access<WriteReadings>, thing: &Thing) -> Result<Option<String>> {
    match Box::pin(add_missing_metadata(access, thing)).await {
        // All its readings were refused.
        Ok(_) | Err(Error::NotFound(_)) => Ok(None),
        Err(error) if error.is_outage() => Err(error),
        Err(error) => Ok(Some(format!(
            "`{}` did not get its new labels and units: {error}",
            thing.thing
        ))),
    }
}
