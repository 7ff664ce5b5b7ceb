//! What a protocol says about things besides their readings: display names, labels and units.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use shared::{
    Error, Name, Result,
    access::{Access, WriteReadings},
    metrics::Target,
    things::Thing,
};

/// Copies of a request's things, to fill gaps in. Only a thing that gained something is written.
pub struct Sketches(BTreeMap<Name, Sketch>);

struct Sketch {
    thing: Thing,
    /// How much it had at first.
    extent: usize,
}

fn extent(thing: &Thing) -> usize {
    usize::from(thing.name.is_some()) + thing.labels.len() + thing.units.len()
}

impl Sketches {
    /// The things that senders call so. The write that follows finds them in the cache.
    pub async fn read(access: &Access<WriteReadings>, written: BTreeSet<&str>) -> Result<Self> {
        let names: Vec<Name> = written.iter().map(|written| Name::like(written)).collect();
        let (targets, mut sketches) = (access.targets(&names).await?, BTreeMap::new());
        for (name, written) in names.into_iter().zip(written) {
            let mut thing = match &targets[&name] {
                Target::Open(series) => series.thing().clone(),
                Target::Unknown => Thing::named(access.name().clone(), name.clone()),
                Target::Disabled | Target::BeingDeleted => continue,
            };
            let extent = extent(&thing);
            thing.adopt_name(written);
            sketches.insert(name, Sketch { thing, extent });
        }
        Ok(Self(sketches))
    }

    /// `None` if it takes no readings.
    pub fn get(&mut self, written: &str) -> Option<&mut Thing> {
        self.0.get_mut(&Name::like(written)).map(|sketch| &mut sketch.thing)
    }

    /// Call this after the readings were written, which is what creates their things. Returns warnings.
    pub async fn save(&self, access: &Access<WriteReadings>) -> Result<Vec<String>> {
        let grown = self.0.values().filter(|sketch| extent(&sketch.thing) > sketch.extent);
        let saves: Vec<_> = grown.map(|sketch| save(access, &sketch.thing)).collect();
        let results: Vec<_> = stream::iter(saves).buffer_unordered(32).collect().await;
        results.into_iter().filter_map(Result::transpose).collect()
    }
}

async fn save(access: &Access<WriteReadings>, thing: &Thing) -> Result<Option<String>> {
    match Box::pin(access.describe(thing)).await {
        // All its readings were refused.
        Ok(()) | Err(Error::NotFound(_)) => Ok(None),
        Err(error) if error.is_outage() => Err(error),
        Err(error) => Ok(Some(format!("`{}` did not get its new labels and units: {error}", thing.thing))),
    }
}
