//! The stream records that the worker has not handled yet, by domain.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use store::Name;
use tokio::sync::Notify;

/// How many records may wait before writes are delayed, divided equally between the domains that
/// have waiting records. A limit on age alone would act too late when handling a record takes much
/// longer than writing it, as for a thing's first record.
const MAX_WAITING: usize = 400;

/// The domain that a record belongs to. `None` for another tool's row whose key names no domain.
pub(super) type Owner = Option<Name>;

struct WaitingRecord {
    position: i64,
    since: Instant,
}

/// The waiting records of one owner. A queue is removed when it becomes empty.
#[derive(Default)]
struct Queue {
    records: VecDeque<WaitingRecord>,
    is_failing: bool,
}

#[derive(Default)]
struct State {
    queues: HashMap<Owner, Queue>,
    last_added: i64,
    is_worker_stopped: bool,
}

/// The positions of the stream records that wait for the worker. The records themselves stay in the
/// store until they are handled.
pub struct Backlog {
    state: Mutex<State>,
    progress: Notify,
    max_lag: Duration,
}

impl Backlog {
    /// The worker counts as behind with a domain once one of the domain's records has waited for
    /// `max_lag`, or once the domain has used up its part of the records that may wait.
    pub fn new(max_lag: Duration) -> Self {
        Self {
            state: Mutex::default(),
            progress: Notify::new(),
            max_lag,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits while the worker is behind with the domain. This does not wait while a record of the
    /// domain is failing, because fewer writes would not help.
    pub async fn caught_up(&self, domain: &Name) {
        let owner = Some(domain.clone());
        loop {
            let progress = self.progress.notified();
            if !self.is_behind(&owner) {
                return;
            }
            progress.await;
        }
    }

    fn is_behind(&self, owner: &Owner) -> bool {
        let state = self.state();
        if state.is_worker_stopped {
            return false;
        }
        let Some(queue) = state.queues.get(owner).filter(|queue| !queue.is_failing) else {
            return false;
        };
        let is_over_quota = queue.records.len() * state.queues.len() >= MAX_WAITING;
        let oldest = queue.records.front();
        is_over_quota || oldest.is_some_and(|oldest| oldest.since.elapsed() >= self.max_lag)
    }

    /// Adds records, which must be in the stream's order. Returns the owners that had no waiting
    /// records before.
    pub(super) fn add(&self, records: Vec<(i64, Owner)>) -> Vec<Owner> {
        let since = Instant::now();
        let mut state = self.state();
        let mut new_owners = Vec::new();
        for (position, owner) in records {
            if !state.queues.contains_key(&owner) {
                new_owners.push(owner.clone());
            }
            state
                .queues
                .entry(owner)
                .or_default()
                .records
                .push_back(WaitingRecord { position, since });
            state.last_added = position;
        }
        new_owners
    }

    /// The positions of the owner's oldest records.
    pub(super) fn oldest(&self, owner: &Owner, count: usize) -> Vec<i64> {
        let state = self.state();
        let records = state
            .queues
            .get(owner)
            .into_iter()
            .flat_map(|queue| &queue.records);
        records.take(count).map(|record| record.position).collect()
    }

    /// Removes the owner's records up to and including `position`. Returns whether any are left.
    pub(super) fn remove_through(&self, owner: &Owner, position: i64) -> bool {
        let mut state = self.state();
        let Some(queue) = state.queues.get_mut(owner) else {
            return false;
        };
        let done = queue
            .records
            .partition_point(|record| record.position <= position);
        queue.records.drain(..done);
        queue.is_failing = false;
        let has_more = !queue.records.is_empty();
        if !has_more {
            state.queues.remove(owner);
        }
        self.progress.notify_waiters();
        has_more
    }

    pub(super) fn record_failure(&self, owner: &Owner) {
        if let Some(queue) = self.state().queues.get_mut(owner) {
            queue.is_failing = true;
        }
        self.progress.notify_waiters();
    }

    /// Releases all waiting writers, because the worker has stopped and will not catch up.
    pub(super) fn record_stop(&self) {
        self.state().is_worker_stopped = true;
        self.progress.notify_waiters();
    }

    pub(super) fn record_count(&self) -> usize {
        self.state()
            .queues
            .values()
            .map(|queue| queue.records.len())
            .sum()
    }

    /// The position of the last record that was added, or 0 if there was none.
    pub(super) fn last_added(&self) -> i64 {
        self.state().last_added
    }

    /// The position up to which the records of all domains have been handled.
    pub(super) fn done_through(&self) -> i64 {
        let state = self.state();
        let oldest = state
            .queues
            .values()
            .filter_map(|queue| queue.records.front())
            .map(|record| record.position);
        oldest.min().map_or(state.last_added, |oldest| oldest - 1)
    }
}
