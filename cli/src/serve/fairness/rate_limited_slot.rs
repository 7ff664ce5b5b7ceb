//! Limits how fast a tenant writes large rows.
//!
//! Every write waits for a sync of the disk, and so for the large rows that any tenant wrote just before it. A request
//! that wrote large rows is answered at once, but its slot stays taken for a while, which delays the tenant's next one.

use std::{sync::Arc, time::Duration};

use embedded::Account;
use tokio::{runtime::Handle, sync::OwnedSemaphorePermit, time::sleep};

use super::{RequestClass, TenantSlots};

/// The rate that all of a tenant's slots of one class share.
const MAX_LARGE_BYTES_PER_SECOND: f64 = 2e6;

/// A request's slot. The pause starts when this is dropped, so a client that hangs up does not escape it.
pub struct RateLimitedSlot {
    pub slot: Option<OwnedSemaphorePermit>,
    pub class: RequestClass,
    pub share: Arc<TenantSlots>,
    /// The account that the request's calls are charged to.
    pub account: Account,
    pub runtime: Handle,
}

impl Drop for RateLimitedSlot {
    fn drop(&mut self) {
        let bytes = self.account.large_write_bytes();
        let Some(slots) = TenantSlots::slot_count(self.class).filter(|_| bytes > 0) else {
            return;
        };
        let pause =
            Duration::from_secs_f64(bytes as f64 * slots as f64 / MAX_LARGE_BYTES_PER_SECOND);
        let slot = self.slot.take();
        // The share must outlive the pause, or the tenant's next request would get a new one with all slots free.
        let share = self.share.clone();
        self.runtime.spawn(async move {
            sleep(pause).await;
            drop((slot, share));
        });
    }
}
