//! Proof of access to one thing's readings.

use std::marker::PhantomData;

use store::{Store, Stored};

use super::{ThingReadings, time_index::shard_key};
use crate::{
    access::{CanRead, WriteReadings},
    models::{Domain, Thing},
    retention::EffectiveRetention,
};

/// Proof that the caller has the permission `N` for one thing's rows. It gives out the [`ThingReadings`] that reads
/// them only if `N` is [`CanRead`].
pub struct ThingAccess<N> {
    pub(super) readings: ThingReadings,
    /// The thing's partition of the time index, if the domain has that index.
    pub(super) time_index_shard: Option<String>,
    permission: PhantomData<N>,
}

impl<N> ThingAccess<N> {
    pub fn new(store: &Store, domain: &Stored<Domain>, thing: Stored<Thing>) -> Self {
        Self::from_readings(domain, ThingReadings::new(store, domain, thing))
    }

    pub(super) fn from_readings(domain: &Stored<Domain>, readings: ThingReadings) -> Self {
        let time_index_shard = domain.value.time_index.then(|| shard_key(readings.thing()));
        Self {
            readings,
            time_index_shard,
            permission: PhantomData,
        }
    }

    /// The readings, whatever `N` allows, for the maintenance that follows a write. No handler may call this.
    pub fn readings_unchecked(&self) -> &ThingReadings {
        &self.readings
    }

    /// The thing's partition of the time index, if the domain has one.
    pub fn time_index_shard(&self) -> Option<&str> {
        self.time_index_shard.as_deref()
    }

    pub fn thing(&self) -> &Thing {
        self.readings.thing()
    }

    pub fn retention(&self) -> EffectiveRetention {
        self.readings.retention()
    }
}

impl<N: CanRead> ThingAccess<N> {
    pub fn readings(&self) -> &ThingReadings {
        &self.readings
    }

    pub fn into_readings(self) -> ThingReadings {
        self.readings
    }
}

/// A compile-time check: the two impls conflict, and fail the build, if `WriteReadings` ever implements `CanRead`.
#[allow(dead_code, reason = "compiling the impls is the check")]
mod writers_cannot_read {
    use super::{CanRead, WriteReadings};

    trait NotBoth {}
    impl<N: CanRead> NotBoth for N {}
    impl NotBoth for WriteReadings {}
}
