//! Proof of access to one thing's readings.

use std::{collections::BTreeMap, marker::PhantomData};

use super::SeriesKey;
use crate::{
    Entity, Error, Name, Result, Store, Stored,
    access::{Access, WriteReadings},
    store::Freshness,
    things::{self, Thing},
};

/// One thing's rows, for what `N` allows. Any `N` may read them.
pub struct Series<N> {
    pub(crate) store: Store,
    pub(crate) key: SeriesKey,
    pub(crate) thing: Stored<Thing>,
    need: PhantomData<N>,
}

impl<N> Series<N> {
    fn new(store: &Store, thing: Stored<Thing>) -> Self {
        let key = SeriesKey::new(&thing.value.domain, &thing.value.thing);
        Self { store: store.clone(), key, thing, need: PhantomData }
    }

    pub fn thing(&self) -> &Thing {
        &self.thing.value
    }

    /// Whether work that can end early should.
    pub fn time_is_up(&self) -> bool {
        self.store.time_is_up()
    }
}

/// What stands behind the name that a reading is for.
pub enum Target {
    Open(Box<Series<WriteReadings>>),
    Unknown,
    Disabled,
    BeingDeleted,
}

impl<N> Access<N> {
    /// Those of the things that have an item. Any that is not `usable` has been read consistently.
    async fn things(
        &self,
        names: &[Name],
        usable: fn(&Stored<Thing>) -> bool,
    ) -> Result<BTreeMap<Name, Stored<Thing>>> {
        names.iter().try_for_each(|name| self.reach(name))?;
        let mut found = BTreeMap::new();
        for freshness in [Freshness::Recent, Freshness::Consistent] {
            found.retain(|_, thing| usable(thing));
            let wanted = names.iter().filter(|name| !found.contains_key(*name));
            let items =
                self.store().get_many(wanted.map(|name| things::key(self.name(), name)).collect(), freshness).await?;
            let things = items.into_values().filter_map(Stored::<Thing>::decode);
            found.extend(things.map(|thing| (thing.value.thing.clone(), thing)));
        }
        Ok(found)
    }

    pub async fn series(&self, thing: &Name) -> Result<Series<N>> {
        let found = self.things(std::slice::from_ref(thing), Stored::is_live).await?.remove(thing);
        Ok(Series::new(self.store(), found.filter(Stored::is_live).ok_or(Error::NotFound(Thing::KIND))?))
    }
}

impl Access<WriteReadings> {
    pub async fn targets(&self, names: &[Name]) -> Result<BTreeMap<Name, Target>> {
        let mut found = self.things(names, |thing| thing.is_live() && !thing.value.disabled).await?;
        Ok(names.iter().map(|name| (name.clone(), self.target(found.remove(name)))).collect())
    }

    /// Creates an unknown thing. If another request was first, the answer is that one's thing.
    pub async fn register(&self, name: &Name) -> Result<Target> {
        self.reach(name)?;
        let new = Stored::new(Thing::named(self.name().clone(), name.clone()))?;
        if self.store().write(new.put_over(None)).await? {
            return Ok(self.target(Some(new)));
        }
        Ok(self.target(self.things(std::slice::from_ref(name), |_| false).await?.remove(name)))
    }

    fn target(&self, thing: Option<Stored<Thing>>) -> Target {
        match thing {
            None => Target::Unknown,
            Some(thing) if !thing.is_live() => Target::BeingDeleted,
            Some(thing) if thing.value.disabled => Target::Disabled,
            Some(thing) => Target::Open(Box::new(Series::new(self.store(), thing))),
        }
    }
}
