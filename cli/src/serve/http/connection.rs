//! What one connection is doing, and when it is overdue.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::Notify;

use super::{Deadline, quota_owner::Tenant};

/// A connection with no request for so long is closed, since a device that loses power never does that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Between two requests.
    Idle,
    Head,
    Body,
    /// The request is whole, and waits for its turn. Nothing of it has been done.
    Queued,
    /// The router works on a `GET` or `HEAD`.
    Querying,
    /// The router works on any other request, which must not be interrupted.
    Changing,
    Reply,
    /// The rest of a refused body is being read and dropped.
    Draining,
}

impl Phase {
    pub fn waits_for_client(self) -> bool {
        !matches!(self, Self::Queued | Self::Querying | Self::Changing)
    }
}

#[derive(Clone)]
pub struct Status {
    pub phase: Phase,
    pub deadline: Deadline,
    /// The sender of the present request, once that is known.
    pub tenant: Tenant,
    has_unread_body: bool,
}

impl Status {
    fn enter(&mut self, phase: Phase, timeout: Duration) {
        let timeout = match phase {
            Phase::Idle => IDLE_TIMEOUT.max(timeout),
            // The kernel shows that a client reads only in steps of many kilobytes.
            Phase::Reply => timeout * 2,
            _ => timeout,
        };
        if phase == Phase::Idle {
            self.tenant = Tenant::Anonymous;
        }
        self.phase = phase;
        self.deadline = Deadline::new(Instant::now(), timeout);
    }
}

pub struct Connection {
    pub opened: Instant,
    timeout: Duration,
    status: Mutex<Status>,
    eviction: Notify,
}

impl Connection {
    pub fn new(timeout: Duration) -> Self {
        let opened = Instant::now();
        let deadline = Deadline::new(opened, timeout);
        let status = Status {
            phase: Phase::Head,
            deadline,
            tenant: Tenant::Anonymous,
            has_unread_body: false,
        };
        Self {
            opened,
            timeout,
            status: Mutex::new(status),
            eviction: Notify::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn status(&self) -> Status {
        self.lock().clone()
    }

    /// Starts the phase, with a new deadline.
    pub fn enter(&self, phase: Phase) {
        self.lock().enter(phase, self.timeout);
    }

    pub fn set_tenant(&self, tenant: Tenant) {
        self.lock().tenant = tenant;
    }

    /// Runs `wait`, during which the connection can be evicted whatever its request's method. Otherwise one tenant's
    /// queue could hold every connection that the server has room for.
    pub async fn queue<T>(&self, tenant: Tenant, wait: impl Future<Output = T>) -> T {
        let phase = self.status().phase;
        self.set_tenant(tenant);
        self.enter(Phase::Queued);
        let outcome = wait.await;
        self.enter(phase);
        outcome
    }

    pub fn record_unread_body(&self) {
        self.lock().has_unread_body = true;
    }

    pub fn has_unread_body(&self) -> bool {
        self.lock().has_unread_body
    }

    pub fn record_read(&self, bytes: usize) {
        let mut status = self.lock();
        match status.phase {
            Phase::Idle => status.enter(Phase::Head, self.timeout),
            Phase::Head | Phase::Body | Phase::Draining => {
                status.deadline.advance(Instant::now(), bytes)
            }
            Phase::Queued | Phase::Querying | Phase::Changing | Phase::Reply => {}
        }
    }

    /// `bytes` is 0 if the socket took nothing.
    pub fn record_write(&self, bytes: usize) {
        let mut status = self.lock();
        match status.phase {
            Phase::Idle => status.enter(Phase::Reply, self.timeout),
            Phase::Reply if bytes > 0 => status.deadline.advance(Instant::now(), bytes),
            _ => {}
        }
    }

    /// hyper flushes once it has written all that it holds.
    pub fn record_flush(&self) {
        let mut status = self.lock();
        if status.phase == Phase::Reply {
            status.enter(Phase::Idle, self.timeout);
        }
    }

    /// Closes the connection, to give its file or its memory to another.
    pub fn evict(&self) {
        self.eviction.notify_one();
    }

    /// Ends when the connection is evicted or overdue. An overdue body is left to [`Self::body_is_overdue`], since
    /// that gets a reply.
    pub async fn should_close(&self) {
        tokio::select! {
            () = self.overdue(|phase| phase.waits_for_client() && phase != Phase::Body) => {}
            () = self.eviction.notified() => {}
        }
    }

    pub async fn body_is_overdue(&self) {
        self.overdue(|phase| phase == Phase::Body).await;
    }

    async fn overdue(&self, is_watched: fn(Phase) -> bool) {
        loop {
            let status = self.status();
            let now = Instant::now();
            // A phase that starts later has its deadline after this, so a change of phase need wake nobody.
            let mut wake_at = now + self.timeout;
            if is_watched(status.phase) {
                wake_at = wake_at.min(status.deadline.at());
            }
            if wake_at <= now {
                return;
            }
            tokio::time::sleep_until(wake_at.into()).await;
        }
    }
}
