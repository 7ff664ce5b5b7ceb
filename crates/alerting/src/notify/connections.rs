//! Keeps to the limit on connections to the SMTP server. A process's mails queue here in order, and leases in the
//! records table hold the limit across processes.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout_at},
};

use super::{SendError, run_blocking};
use crate::{MAX_SMTP_CONNECTIONS, MailLease, MailLeases};

/// A waiting mail takes one of the tick's delivery slots, which webhooks need too. So further mails are postponed.
const MAX_QUEUED: usize = 32;
/// With the time for sending, this fits a request that tests a channel.
const MAX_WAIT: Duration = Duration::from_secs(12);
/// How often it looks whether another process has released a lease.
const LEASE_POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct Connections {
    queued: Arc<Semaphore>,
    open: Arc<Semaphore>,
}

impl Connections {
    pub fn new() -> Self {
        Self {
            queued: Arc::new(Semaphore::new(MAX_QUEUED)),
            open: Arc::new(Semaphore::new(MAX_SMTP_CONNECTIONS)),
        }
    }

    /// Runs `send`, which opens and closes one connection, as soon as the limit allows.
    pub async fn run(
        &self,
        leases: &MailLeases,
        send: impl FnOnce() -> Result<(), SendError> + Send + 'static,
    ) -> Result<(), SendError> {
        let (permit, lease) = self.wait(leases).await?;
        // A thread that is given up on may keep its connection, so it shares the permit.
        let permit = Arc::new(permit);
        let shared_permit = permit.clone();
        let result = run_blocking(move || {
            let _held = shared_permit;
            send()
        })
        .await;
        // If the thread still runs, the lease is left to expire.
        if let Some(_held) = Arc::into_inner(permit)
            && let Err(error) = leases.release(lease).await
        {
            tracing::warn!(%error, "the lease on an SMTP connection is left to expire");
        }
        result
    }

    async fn wait(
        &self,
        leases: &MailLeases,
    ) -> Result<(OwnedSemaphorePermit, MailLease), SendError> {
        let _place = self.queued.try_acquire().map_err(|_| SendError::busy())?;
        let time_left = Duration::try_from(leases.time_left()).unwrap_or_default();
        let deadline = Instant::now() + time_left.min(MAX_WAIT);
        let permit = timeout_at(deadline, self.open.clone().acquire_owned()).await;
        let permit = permit
            .ok()
            .and_then(Result::ok)
            .ok_or_else(SendError::busy)?;
        loop {
            match leases.acquire().await {
                Ok(Some(lease)) => return Ok((permit, lease)),
                Ok(None) if Instant::now() < deadline => sleep(LEASE_POLL).await,
                Ok(None) => return Err(SendError::busy()),
                Err(error) => {
                    tracing::error!(%error, "no lease on an SMTP connection can be taken");
                    return Err(SendError::internal());
                }
            }
        }
    }
}
