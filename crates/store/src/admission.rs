//! Applies a caller's limits on capacity units to one request.

use crate::{
    Limits, Purpose, Result, Store,
    capacity::{Allowance, lock},
};

/// Gives back, when it is dropped, the reserved write units that were not used.
pub struct Reservation(Store);

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(allowance) = &mut self.0.notes().allowance {
            let unused = std::mem::take(&mut allowance.reserved);
            lock(&allowance.buckets).write += unused;
        }
    }
}

impl Store {
    /// Refuses the request if `caller` has no units left. Otherwise its further calls count against `caller`.
    pub fn admit(&self, caller: String, limits: Limits) -> Result<()> {
        if self.notes().allowance.is_some() {
            return Ok(());
        }
        let now = self.now();
        let shared = lock(&self.connection.callers).buckets_of(caller, limits.per_minute, now);
        {
            let mut buckets = lock(&shared);
            // A limit that an operator raises helps at once.
            let raised = (limits.per_minute - buckets.per_minute).max(0.0);
            buckets.read += raised;
            buckets.write += raised;
            buckets.per_minute = limits.per_minute;
            buckets.refill(now);
            if matches!(limits.purpose, Purpose::Read | Purpose::Change) && buckets.read <= 0.0 {
                return Err(buckets.refusal("read", buckets.read));
            }
            if matches!(limits.purpose, Purpose::Ingest | Purpose::Change) && buckets.write <= 0.0 {
                return Err(buckets.refusal("write", buckets.write));
            }
        }
        self.notes().allowance = Some(Allowance { limits, buckets: shared, things: 0, reserved: 0.0 });
        Ok(())
    }

    /// Takes write units from the caller's bucket before they are used, so that its concurrent requests cannot all be
    /// admitted on the same units.
    pub fn reserve_writes(&self, units: f64) -> Result<Reservation> {
        let now = self.now();
        if let Some(allowance) = &mut self.notes().allowance {
            let mut buckets = lock(&allowance.buckets);
            buckets.refill(now);
            if buckets.write <= 0.0 {
                return Err(buckets.refusal("write", buckets.write));
            }
            buckets.write -= units;
            allowance.reserved += units;
        }
        Ok(Reservation(self.clone()))
    }

    /// Adds to the request's limits what it costs merely to visit so many things.
    pub fn allow_for_things(&self, count: usize) {
        if let Some(allowance) = &mut self.notes().allowance {
            allowance.things = allowance.things.max(count);
        }
    }

    /// How much of its capacity units the request has used, where 1 is all. The worker has no limit, and gets 0.
    pub fn share_of_units_used(&self) -> f64 {
        let notes = self.notes();
        notes.allowance.as_ref().map_or(0.0, |allowance| allowance.share_used(notes.usage))
    }

    /// The cause to give with a refusal, if the request has used up its read units.
    pub fn exhausted_read_limit(&self) -> Option<String> {
        let notes = self.notes();
        let allowance = notes.allowance.as_ref().filter(|allowance| allowance.limits.purpose != Purpose::Ingest)?;
        (notes.usage.read >= allowance.max_read()).then(|| allowance.read_limit())
    }
}
