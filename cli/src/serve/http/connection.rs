//! Tracks what a connection is doing, and when it times out.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::Notify;

use super::{Deadline, quota_owner::QuotaOwner};

/// A connection without a request for this long is closed, because a device that loses power never
/// closes its connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// The step of a request that a connection is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Between two requests.
    Idle,
    /// The request line and headers are being received.
    Head,
    /// The body is being received.
    Body,
    /// The request has been received and waits for a slot. Its handler has not started.
    Queued,
    /// The router is handling a `GET` or `HEAD` request.
    Querying,
    /// The router is handling any other request, which must not be interrupted.
    Changing,
    /// The reply is being sent.
    Reply,
    /// The rest of a refused body is being read and dropped.
    Draining,
}

impl Phase {
    pub fn waits_for_client(self) -> bool {
        !matches!(self, Self::Queued | Self::Querying | Self::Changing)
    }
}

/// The changing state of a connection.
#[derive(Clone)]
pub struct Status {
    pub phase: Phase,
    pub deadline: Deadline,
    /// Whose quota the current request counts against. It is anonymous until the sender is known.
    pub quota_owner: QuotaOwner,
    has_unread_body: bool,
}

impl Status {
    fn enter(&mut self, phase: Phase, timeout: Duration) {
        let timeout = match phase {
            Phase::Idle => IDLE_TIMEOUT.max(timeout),
            // The kernel reports a client's progress in reading only in steps of many kilobytes.
            Phase::Reply => timeout * 2,
            _ => timeout,
        };
        if phase == Phase::Idle {
            self.quota_owner = QuotaOwner::Anonymous;
        }
        self.phase = phase;
        self.deadline = Deadline::new(Instant::now(), timeout);
    }
}

/// The state of one client connection, shared by its task, the pool and the memory budget.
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
            quota_owner: QuotaOwner::Anonymous,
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

    pub fn set_quota_owner(&self, quota_owner: QuotaOwner) {
        self.lock().quota_owner = quota_owner;
    }

    /// Awaits `wait` in the [`Phase::Queued`] phase, in which the connection can be evicted
    /// whatever the request's method. Otherwise one tenant's queued requests could occupy all
    /// connections.
    pub async fn queue<T>(&self, quota_owner: QuotaOwner, wait: impl Future<Output = T>) -> T {
        let phase = self.status().phase;
        self.set_quota_owner(quota_owner);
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

    /// Records an attempt to write. `bytes` is 0 if the socket accepted nothing.
    pub fn record_write(&self, bytes: usize) {
        let mut status = self.lock();
        match status.phase {
            Phase::Idle => status.enter(Phase::Reply, self.timeout),
            Phase::Reply if bytes > 0 => status.deadline.advance(Instant::now(), bytes),
            _ => {}
        }
    }

    /// Ends the reply phase: hyper flushes once it has written everything that it has buffered.
    pub fn record_flush(&self) {
        let mut status = self.lock();
        if status.phase == Phase::Reply {
            status.enter(Phase::Idle, self.timeout);
        }
    }

    /// Makes the connection close, to free its file or its memory for another connection.
    pub fn evict(&self) {
        self.eviction.notify_one();
    }

    /// Completes when the connection is evicted or times out. A timeout in the body is left to
    /// [`Self::body_timed_out`], because the client then gets an error reply.
    pub async fn should_close(&self) {
        tokio::select! {
            () = self.wait_for_timeout(|phase| phase.waits_for_client() && phase != Phase::Body) => {}
            () = self.eviction.notified() => {}
        }
    }

    pub async fn body_timed_out(&self) {
        self.wait_for_timeout(|phase| phase == Phase::Body).await;
    }

    /// Completes when the deadline passes in a phase for which `is_watched` is true.
    async fn wait_for_timeout(&self, is_watched: fn(Phase) -> bool) {
        loop {
            let status = self.status();
            let now = Instant::now();
            // A phase that starts later has a deadline after this time, so a change of phase does
            // not need to wake this task.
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
