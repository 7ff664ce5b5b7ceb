//! Limits how fast a tenant writes large rows.
//!
//! Every write waits for a disk sync, and so for the large rows that any tenant wrote just before.
//! A request that wrote large rows gets its reply at once, but its slot stays taken for a while,
//! which delays the tenant's next request.

use std::{sync::Arc, time::Duration};

use embedded::Account;
use tokio::{runtime::Handle, sync::OwnedSemaphorePermit, time::sleep};

use super::{class::RequestClass, tenant_slots::TenantSlots};

/// The rate that all of a tenant's slots of one class share.
const MAX_LARGE_BYTES_PER_SECOND: f64 = 2e6;

/// A request's slot, which is released after a pause that depends on the bytes written. The pause
/// starts when this value is dropped, so a client cannot avoid it by disconnecting.
pub struct RateLimitedSlot {
    pub slot: Option<OwnedSemaphorePermit>,
    pub class: RequestClass,
    pub tenant_slots: Arc<TenantSlots>,
    /// The account that the request's calls are charged to.
    pub account: Account,
    pub runtime: Handle,
}

impl Drop for RateLimitedSlot {
    fn drop(&mut self) {
        let bytes = self.account.large_write_bytes();
        let Some(slot_count) = TenantSlots::slot_count(self.class).filter(|_| bytes > 0) else {
            return;
        };
        let pause =
            Duration::from_secs_f64(bytes as f64 * slot_count as f64 / MAX_LARGE_BYTES_PER_SECOND);
        let slot = self.slot.take();
        // The tenant's slots must outlive the pause, or its next request would get a new, free set.
        let tenant_slots = self.tenant_slots.clone();
        self.runtime.spawn(async move {
            sleep(pause).await;
            drop((slot, tenant_slots));
        });
    }
}
