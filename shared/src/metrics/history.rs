//! What every proof of access to a thing's readings comes down to.

use std::sync::OnceLock;

use jiff::Timestamp;
use series::Range;
use store::{Result, Store, Stored};

use super::{SeriesKey, layout::Sources};
use crate::{
    models::{Domain, Thing, marks::HAS_LAYOUT},
    retention::Keep,
};

/// One thing's rows and digests, to read.
pub struct History {
    pub(crate) store: Store,
    pub(crate) key: SeriesKey,
    pub(crate) keep: Keep,
    pub(crate) thing: Stored<Thing>,
    /// Whether rows that cannot be placed in time are an error. They are for a reply, which would lack
    /// them, and not for the worker, which must go on.
    pub(super) is_strict: bool,
    /// Read when it is first needed.
    pub(super) sources: OnceLock<Sources>,
}

impl History {
    pub fn new(store: &Store, domain: &Stored<Domain>, thing: Stored<Thing>) -> Self {
        let key = SeriesKey::new(&thing.value.domain, &thing.value.thing);
        Self {
            store: store.clone(),
            key,
            keep: Keep::of(domain, &thing),
            thing,
            is_strict: false,
            sources: OnceLock::new(),
        }
    }

    /// The same history, for a reply to a caller.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The partition key of the thing's rows and digests.
    pub fn key(&self) -> &SeriesKey {
        &self.key
    }

    pub fn stored_thing(&self) -> &Stored<Thing> {
        &self.thing
    }

    pub fn thing(&self) -> &Thing {
        &self.thing.value
    }

    /// Tells the thing from any other that has or had its name.
    pub fn id(&self) -> &str {
        self.thing.id()
    }

    pub fn keep(&self) -> Keep {
        self.keep
    }

    /// What is not past retention. A reply must keep to it; digests are made of all rows, so that
    /// they depend on no setting.
    pub fn kept(&self) -> Range {
        Range::ALL.since(self.keep.cutoff(self.now()))
    }

    pub fn now(&self) -> Timestamp {
        self.store.now()
    }

    /// See [`Store::work_time`].
    pub fn work_time(&self) -> Timestamp {
        self.store.work_time()
    }

    /// The [`Self::work_time`] at which work that can end early should.
    pub fn deadline(&self) -> Timestamp {
        self.store.deadline()
    }

    pub fn time_is_up(&self) -> bool {
        self.store.time_is_up()
    }
}

impl History {
    /// A thing that the API made has a mark if it has a layout. A script's item says nothing either way.
    fn may_have_layout(&self) -> bool {
        self.thing.item.contains_key(HAS_LAYOUT) || self.thing.id().is_empty()
    }

    /// Reads the sources of all the things at once, which saves a call for each.
    pub async fn load_sources(histories: &[Self]) -> Result<()> {
        let wanted: Vec<&Self> =
            histories.iter().filter(|history| history.sources.get().is_none() && history.may_have_layout()).collect();
        let Some(first) = wanted.first() else { return Ok(()) };
        let things: Vec<&Thing> = wanted.iter().map(|history| history.thing()).collect();
        for (history, sources) in wanted.iter().zip(Sources::of_each(&first.store, &things).await?) {
            history.sources.get_or_init(|| sources);
        }
        Ok(())
    }

    pub async fn sources(&self) -> Result<&Sources> {
        if self.sources.get().is_none() && self.may_have_layout() {
            Box::pin(Self::load_sources(std::slice::from_ref(self))).await?;
        }
        let own = || Sources { partitions: vec![self.key.as_str().to_owned()], ..Sources::default() };
        Ok(self.sources.get_or_init(own))
    }
}
