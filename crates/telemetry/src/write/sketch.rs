//! What a protocol says about things besides their readings: display names, labels, units and retention policies.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use shared::{
    access::{Access, WriteReadings},
    models::{HardwareAddress, Thing},
};
use store::{Error, Name, Result};

use super::{
    find_senders::{fill_in, find_senders},
    targets::register,
};
use crate::Sender;

const IN_FLIGHT: usize = 32;

/// Copies of a request's things, to fill gaps in. Only a thing that gained something is written.
pub struct Sketches {
    /// The thing's name for each name as it was sent.
    names: BTreeMap<String, Name>,
    sketches: BTreeMap<Name, Sketch>,
}

struct Sketch {
    thing: Thing,
    exists: bool,
    /// How much the stored thing has.
    extent: usize,
}

impl Sketch {
    fn new(thing: Thing, exists: bool) -> Self {
        Self { extent: extent(&thing), thing, exists }
    }

    fn needs_saving(&self) -> bool {
        !self.thing.disabled && extent(&self.thing) > self.extent
    }
}

fn extent(thing: &Thing) -> usize {
    usize::from(thing.name.is_some()) + thing.labels.len() + thing.units.len() + thing.influx_policies.len()
}

impl Sketches {
    /// The things that senders call so. The write that follows finds them in the cache.
    pub async fn read(access: &Access<WriteReadings>, written: BTreeSet<&str>) -> Result<Self> {
        let wanted: Vec<Name> = written.iter().map(|written| Name::like(written)).collect();
        let senders = find_senders(access, &wanted).await?;
        let mut names = BTreeMap::new();
        let mut sketches = BTreeMap::new();
        for (sender, written) in wanted.iter().map(|name| &senders[name]).zip(written) {
            let sketch = sketches.entry(sender.name().clone()).or_insert_with(|| match sender {
                Sender::Known(thing) => Sketch::new(Thing::clone(thing), true),
                Sender::New(name) => Sketch::new(Thing::named(access.name().clone(), name.clone()), false),
            });
            if !HardwareAddress::is_same(written, sender.name()) {
                sketch.thing.adopt_name(written);
            }
            names.insert(written.to_owned(), sender.name().clone());
        }
        Ok(Self { names, sketches })
    }

    /// The name of the thing that a sender calls so.
    pub fn name(&self, written: &str) -> Name {
        self.names.get(written).cloned().unwrap_or_else(|| Name::like(written))
    }

    /// `None` for a name that was not read.
    pub fn get(&mut self, written: &str) -> Option<&mut Thing> {
        self.sketches.get_mut(self.names.get(written)?).map(|sketch| &mut sketch.thing)
    }

    pub fn exists(&self, written: &str) -> bool {
        self.sketches.get(&self.name(written)).is_some_and(|sketch| sketch.exists)
    }

    /// Saves some of the things **before** their readings are written, and creates them if the domain allows that.
    /// This is for what decides where readings go: if another request was first, the sketch then has that one's values.
    pub async fn save_now(&mut self, access: &Access<WriteReadings>, written: &BTreeSet<&str>) -> Result<()> {
        let chosen: BTreeSet<Name> = written.iter().map(|written| self.name(written)).collect();
        let mut saves = Vec::new();
        for (name, sketch) in &mut self.sketches {
            if chosen.contains(name) && sketch.needs_saving() && (sketch.exists || access.domain().auto_create_things) {
                saves.push(create_and_save(access, sketch));
            }
        }
        let results: Vec<_> = stream::iter(saves).buffer_unordered(IN_FLIGHT).collect().await;
        results.into_iter().collect()
    }

    /// Call this after the readings were written, which is what creates their things. Returns warnings.
    pub async fn save(&self, access: &Access<WriteReadings>) -> Result<Vec<String>> {
        let grown = self.sketches.values().filter(|sketch| sketch.needs_saving());
        let saves: Vec<_> = grown.map(|sketch| save(access, &sketch.thing)).collect();
        let results: Vec<_> = stream::iter(saves).buffer_unordered(IN_FLIGHT).collect().await;
        results.into_iter().filter_map(Result::transpose).collect()
    }
}

async fn create_and_save(access: &Access<WriteReadings>, sketch: &mut Sketch) -> Result<()> {
    if !sketch.exists {
        Box::pin(register(access, &sketch.thing.thing)).await?;
    }
    match Box::pin(fill_in(access, &sketch.thing)).await {
        Ok(stored) => *sketch = Sketch::new(stored, true),
        Err(error) if error.is_outage() => return Err(error),
        // The thing is full or being deleted. `Sketches::save` or the write reports that.
        Err(_) => {}
    }
    Ok(())
}

async fn save(access: &Access<WriteReadings>, thing: &Thing) -> Result<Option<String>> {
    match Box::pin(fill_in(access, thing)).await {
        // All its readings were refused.
        Ok(_) | Err(Error::NotFound(_)) => Ok(None),
        Err(error) if error.is_outage() => Err(error),
        Err(error) => Ok(Some(format!("`{}` did not get its new labels and units: {error}", thing.thing))),
    }
}
