//! Applies a caller's limits on capacity units to one request.

use crate::{
    CapacityLimits, RequestKind, Result, Store,
    capacity::{RequestQuota, lock},
};

/// Gives back, when it is dropped, the reserved write units that were not used.
pub struct WriteReservation(Store);

impl Drop for WriteReservation {
    fn drop(&mut self) {
        if let Some(allowance) = &mut self.0.request_state().quota {
            let unused = std::mem::take(&mut allowance.reserved);
            lock(&allowance.buckets).write += unused;
        }
    }
}

impl Store {
    /// Refuses the request if `caller` has no units left. Otherwise its further calls count against `caller`.
    pub fn apply_capacity_limits(&self, caller: String, limits: CapacityLimits) -> Result<()> {
        if self.request_state().quota.is_some() {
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
            if matches!(limits.kind, RequestKind::Read | RequestKind::Change) && buckets.read <= 0.0
            {
                return Err(buckets.refusal("read", buckets.read));
            }
            if matches!(limits.kind, RequestKind::Ingest | RequestKind::Change)
                && buckets.write <= 0.0
            {
                return Err(buckets.refusal("write", buckets.write));
            }
        }
        self.request_state().quota = Some(RequestQuota {
            limits,
            buckets: shared,
            things: 0,
            reserved: 0.0,
        });
        Ok(())
    }

    /// Takes write units from the caller's bucket before they are used, so that its concurrent requests cannot all be
    /// admitted on the same units.
    pub fn reserve_writes(&self, units: f64) -> Result<WriteReservation> {
        let now = self.now();
        if let Some(allowance) = &mut self.request_state().quota {
            let mut buckets = lock(&allowance.buckets);
            buckets.refill(now);
            if buckets.write <= 0.0 {
                return Err(buckets.refusal("write", buckets.write));
            }
            buckets.write -= units;
            allowance.reserved += units;
        }
        Ok(WriteReservation(self.clone()))
    }

    /// Adds to the request's limits what it costs merely to visit so many things.
    pub fn raise_limits_for_things(&self, count: usize) {
        if let Some(allowance) = &mut self.request_state().quota {
            allowance.things = allowance.things.max(count);
        }
    }

    /// How much of its capacity units the request has used, where 1 is all. The worker has no limit, and gets 0.
    pub fn share_of_units_used(&self) -> f64 {
        let notes = self.request_state();
        notes
            .quota
            .as_ref()
            .map_or(0.0, |allowance| allowance.share_used(notes.usage))
    }

    /// The cause to give with a refusal, if the request has used up its read units.
    pub fn read_limit_message(&self) -> Option<String> {
        let notes = self.request_state();
        let allowance = notes
            .quota
            .as_ref()
            .filter(|allowance| allowance.limits.kind != RequestKind::Ingest)?;
        (notes.usage.read >= allowance.max_read()).then(|| allowance.read_limit())
    }
}
