//! Proof of access to one thing's readings.

use std::marker::PhantomData;

use store::{Store, Stored};

use super::{History, time_index::slot_of};
use crate::{
    access::{Reads, WriteReadings},
    models::{Domain, Thing},
    retention::Keep,
};

/// One thing's rows, for what `N` allows. It gives out its [`History`], which reads them, only if `N` [`Reads`].
pub struct Series<N> {
    pub(super) history: History,
    /// Its partition of the time index, if the domain has one.
    pub(super) slot: Option<String>,
    need: PhantomData<N>,
}

impl<N> Series<N> {
    pub fn new(store: &Store, domain: &Stored<Domain>, thing: Stored<Thing>) -> Self {
        let slot = domain.value.time_index.then(|| slot_of(&thing.value));
        Self { history: History::new(store, domain, thing), slot, need: PhantomData }
    }

    pub(super) fn strict(self) -> Self {
        Self { history: self.history.strict(), ..self }
    }

    /// The history whatever `N` allows, for the upkeep that goes with a write. No handler may call this.
    pub fn history_unchecked(&self) -> &History {
        &self.history
    }

    /// The thing's partition of the time index, if the domain has one.
    pub fn slot(&self) -> Option<&str> {
        self.slot.as_deref()
    }

    pub fn thing(&self) -> &Thing {
        self.history.thing()
    }

    pub fn keep(&self) -> Keep {
        self.history.keep()
    }
}

impl<N: Reads> Series<N> {
    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn into_history(self) -> History {
        self.history
    }
}

/// The two impls conflict, and fail the build, as soon as an `ingest` key's proof can read.
#[allow(dead_code, reason = "compiling the impls is the check")]
mod writers_cannot_read {
    use super::{Reads, WriteReadings};

    trait NoSeries {}
    impl<N: Reads> NoSeries for N {}
    impl NoSeries for WriteReadings {}
}
