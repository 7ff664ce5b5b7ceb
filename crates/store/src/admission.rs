//! Applies a caller's limits on capacity units to one request.

use crate::{CapacityLimits, RequestKind, Result, Store, capacity::RequestQuota, lock::lock};

/// Write units that [`Store::reserve_writes`] has reserved. Dropping this returns the unused units
/// to the caller's bucket.
pub struct WriteReservation(Store);

impl Drop for WriteReservation {
    fn drop(&mut self) {
        if let Some(quota) = &mut self.0.request_state().quota {
            let unused = std::mem::take(&mut quota.reserved);
            lock(&quota.buckets).write += unused;
        }
    }
}

impl Store {
    /// Refuses the request if `caller` has no units left. Otherwise the request's further calls
    /// count against `caller`. Once a request has been admitted, calling this again has no effect.
    pub fn apply_capacity_limits(&self, caller: String, limits: CapacityLimits) -> Result<()> {
        if self.request_state().quota.is_some() {
            return Ok(());
        }
        let now = self.now();
        let buckets = lock(&self.connection.callers).buckets_of(caller, limits.per_minute, now);
        lock(&buckets).admit(&limits, now)?;
        self.request_state().quota = Some(RequestQuota {
            limits,
            buckets,
            things: 0,
            reserved: 0.0,
        });
        Ok(())
    }

    /// Takes write units from the caller's bucket in advance, so that the caller's concurrent
    /// requests cannot all be admitted on the same units.
    pub fn reserve_writes(&self, units: f64) -> Result<WriteReservation> {
        let now = self.now();
        if let Some(quota) = &mut self.request_state().quota {
            let mut buckets = lock(&quota.buckets);
            buckets.refill(now);
            buckets.require_write_units()?;
            buckets.write -= units;
            quota.reserved += units;
        }
        Ok(WriteReservation(self.clone()))
    }

    /// Raises the request's limits by the fixed cost of accessing `count` things. The largest count
    /// of a request applies.
    pub fn raise_limits_for_things(&self, count: usize) {
        if let Some(quota) = &mut self.request_state().quota {
            quota.things = quota.things.max(count);
        }
    }

    /// The fraction of its capacity units that the request has used. This is 0 where no limit
    /// applies, as in the worker.
    pub fn share_of_units_used(&self) -> f64 {
        let state = self.request_state();
        state
            .quota
            .as_ref()
            .map_or(0.0, |quota| quota.share_used(state.usage))
    }

    /// The reason to give with a refusal, if the request has used up its read units.
    pub fn read_limit_message(&self) -> Option<String> {
        let state = self.request_state();
        let quota = state
            .quota
            .as_ref()
            .filter(|quota| quota.limits.kind != RequestKind::Ingest)?;
        (state.usage.read >= quota.max_read()).then(|| quota.read_limit_message())
    }
}
