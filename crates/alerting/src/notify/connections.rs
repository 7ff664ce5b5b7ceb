//! Enforces the limit on connections to the SMTP server. Within a process, mails queue here in
//! order. Across processes, leases in the records table enforce the limit.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout_at},
};

use super::{blocking::run_blocking, error::SendError};
use crate::mail_lease::{MAX_SMTP_CONNECTIONS, MailLease, MailLeases};

/// A queued mail occupies one of the worker's delivery slots, which webhooks need too. Mails beyond
/// this number are postponed.
const MAX_QUEUED: usize = 32;
/// The longest wait for a connection. This wait plus the send must fit in a request that tests a
/// channel.
const MAX_WAIT: Duration = Duration::from_secs(12);
/// How often to check whether another process has released a lease.
const LEASE_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// One process's queue for SMTP connections.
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
        let (permit, lease) = self.acquire(leases).await?;
        // A thread that has timed out may still hold its connection, so the thread shares the
        // permit.
        let permit = Arc::new(permit);
        let shared_permit = permit.clone();
        let result = run_blocking(move || {
            let _held = shared_permit;
            send()
        })
        .await;
        // If the thread is still running, the lease is not released here, and expires instead.
        if let Some(_held) = Arc::into_inner(permit)
            && let Err(error) = leases.release(lease).await
        {
            tracing::warn!(%error, "the lease on an SMTP connection is left to expire");
        }
        result
    }

    /// Waits for a permit of this process, and then for a lease of the installation.
    async fn acquire(
        &self,
        leases: &MailLeases,
    ) -> Result<(OwnedSemaphorePermit, MailLease), SendError> {
        let _queue_slot = self.queued.try_acquire().map_err(|_| SendError::busy())?;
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
                Ok(None) if Instant::now() < deadline => sleep(LEASE_POLL_INTERVAL).await,
                Ok(None) => return Err(SendError::busy()),
                Err(error) => {
                    tracing::error!(%error, "no lease on an SMTP connection can be taken");
                    return Err(SendError::internal());
                }
            }
        }
    }
}
