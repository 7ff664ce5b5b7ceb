//! [`Store`], the handle through which all DynamoDB calls go, with its time budget and its metering
//! of capacity units.

use std::sync::{Arc, Mutex, MutexGuard};

use aws_sdk_dynamodb::{Client, types::ConsumedCapacity};
use jiff::{SignedDuration, Timestamp};

use crate::{
    CapacityUsage, Clock, Error, Item, Key, Result,
    cache::Cache,
    capacity::{CallerBuckets, RequestQuota},
    lock::lock,
    rate_counter::RateCounter,
    schema::Table,
};

/// How long one request, or one run of the worker, may use the store.
#[derive(Debug, Clone, Copy)]
pub struct TimeBudget {
    /// After this time, work that can end early should end.
    pub soft_limit: SignedDuration,
    /// After this time, no call starts. This limit plus [`crate::CALL_TIMEOUT`] fits within the
    /// Lambda function's timeout.
    pub hard_limit: SignedDuration,
}

impl TimeBudget {
    pub const REQUEST: Self = Self::seconds(17, 23);
    pub const WORKER: Self = Self::seconds(40, 52);

    pub const fn seconds(soft_limit: i64, hard_limit: i64) -> Self {
        Self {
            soft_limit: SignedDuration::from_secs(soft_limit),
            hard_limit: SignedDuration::from_secs(hard_limit),
        }
    }
}

/// Identifies a cached result of [`Store::query_cached`].
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct QueryCacheKey {
    pub table: Table,
    pub partition: String,
    pub version: String,
}

/// The client, the caches and the counters that all requests of a process share.
pub(crate) struct Connection {
    pub client: Client,
    prefix: String,
    clock: Clock,
    pub item_cache: Cache<Key, Arc<Item>>,
    pub query_cache: Cache<QueryCacheKey, Arc<[Item]>>,
    rate_counter: RateCounter,
    pub callers: Mutex<CallerBuckets>,
}

/// The usage and the limits of one request, or of one run of the worker.
#[derive(Default)]
pub(crate) struct RequestState {
    pub usage: CapacityUsage,
    /// `None` for the worker, and for a request that accesses no domain.
    pub quota: Option<RequestQuota>,
    pub was_throttled: bool,
}

/// A handle on the tables. It meters every call, enforces a time budget, and retries what the SDK
/// does not: throttled calls, unprocessed batch items and conflicts with transactions.
///
/// Clones share their usage and their budget. [`Store::with_budget`] makes a handle that has its
/// own.
#[derive(Clone)]
pub struct Store {
    pub(crate) connection: Arc<Connection>,
    pub(crate) request_state: Arc<Mutex<RequestState>>,
    /// The budget, and the time at which it started.
    pub(crate) budget: Option<(Timestamp, TimeBudget)>,
    /// Whether throttled calls are retried.
    pub(crate) retries_throttled: bool,
}

impl Store {
    /// Makes a handle without a time budget, for the tables whose names start with `prefix`.
    pub fn new(client: Client, prefix: &str, clock: Clock) -> Self {
        let connection = Connection {
            client,
            prefix: prefix.to_owned(),
            clock,
            item_cache: Cache::default(),
            query_cache: Cache::default(),
            rate_counter: RateCounter::default(),
            callers: Mutex::default(),
        };
        Self {
            connection: Arc::new(connection),
            request_state: Arc::default(),
            budget: None,
            retries_throttled: true,
        }
    }

    /// Makes the handle for one request or one run of the worker. Its budget starts now, and its
    /// usage starts at zero.
    #[must_use]
    pub fn with_budget(&self, budget: TimeBudget) -> Self {
        Self {
            connection: self.connection.clone(),
            request_state: Arc::default(),
            budget: Some((self.now(), budget)),
            retries_throttled: true,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.connection.clock.now()
    }

    pub fn clock(&self) -> &Clock {
        &self.connection.clock
    }

    /// The capacity units and calls that this handle and its clones have used.
    pub fn usage(&self) -> CapacityUsage {
        self.request_state().usage
    }

    pub(crate) fn request_state(&self) -> MutexGuard<'_, RequestState> {
        lock(&self.request_state)
    }

    /// Counts one event for `subject`, and returns this process's count in the current window. A
    /// window opens with its first event and lasts for `length`.
    pub fn count_in_window(&self, subject: &str, length: SignedDuration) -> u32 {
        self.connection
            .rate_counter
            .count(subject, length, self.now())
            .count
    }

    /// Whether [`Self::count_in_window`] has an open window for `subject`. This counts no event.
    pub fn has_open_window(&self, subject: &str) -> bool {
        self.connection.rate_counter.is_open(subject, self.now())
    }

    /// Counts one event for `subject`, and fails if this process has counted more than
    /// `max_per_minute` in the current one-minute window.
    pub fn check_rate_limit(
        &self,
        subject: &str,
        max_per_minute: u32,
        describe_refusal: impl FnOnce() -> String,
    ) -> Result<()> {
        let window =
            self.connection
                .rate_counter
                .count(subject, SignedDuration::from_mins(1), self.now());
        if window.count <= max_per_minute {
            return Ok(());
        }
        Err(Error::RateLimited {
            detail: describe_refusal(),
            wait: window.end.duration_since(self.now()),
        })
    }

    /// Whether the request has used up its time or its capacity units. Work that can end early
    /// should then end.
    pub fn is_budget_spent(&self) -> bool {
        self.budget_time() >= self.deadline()
    }

    /// Whether the request has used half of its time or half of its capacity units.
    pub fn is_budget_half_spent(&self) -> bool {
        self.budget
            .is_some_and(|(start, budget)| self.budget_time() >= start + budget.soft_limit / 2)
    }

    /// The request's progress towards its [`Self::deadline`], expressed as a time.
    ///
    /// This is the current time, or a later time if the request has used a larger share of its
    /// capacity units than of its time. Code that divides the time budget between tasks thereby
    /// divides the units too.
    pub fn budget_time(&self) -> Timestamp {
        let now = self.now();
        let share = self.share_of_units_used();
        match self.budget {
            Some((start, budget)) if share > 0.0 => {
                now.max(start + budget.soft_limit.mul_f64(share))
            }
            _ => now,
        }
    }

    /// The [`Self::budget_time`] at which the soft limit is reached.
    pub fn deadline(&self) -> Timestamp {
        self.budget
            .map_or(Timestamp::MAX, |(start, budget)| start + budget.soft_limit)
    }

    /// The table's full name, with the prefix.
    pub fn table_name(&self, table: Table) -> String {
        format!("{}{}", self.connection.prefix, table.spec().name)
    }

    /// Counts one call and returns the client to make it with. Fails if the request is past its
    /// hard limit of time or of read units.
    pub fn begin_call(&self) -> Result<&Client> {
        let now = self.now();
        if self
            .budget
            .is_some_and(|(start, budget)| now.duration_since(start) >= budget.hard_limit)
        {
            return Err(Error::Unavailable(
                "the request ran out of time; try again".into(),
            ));
        }
        let mut state = self.request_state();
        if let Some(quota) = &state.quota {
            quota.check_call(state.usage, now)?;
        }
        state.usage.calls += 1;
        Ok(&self.connection.client)
    }

    pub(crate) fn meter_read(&self, units: f64) {
        self.meter(units, 0.0);
    }

    pub(crate) fn meter_write(&self, units: f64) {
        self.meter(0.0, units);
    }

    fn meter(&self, read: f64, write: f64) {
        let mut state = self.request_state();
        state.usage.read += read;
        state.usage.write += write;
        if let Some(quota) = &mut state.quota {
            quota.charge(read, write);
        }
    }
}

/// Adds up the capacity units that DynamoDB reports in a response.
pub(crate) fn consumed_units<'a>(consumed: impl IntoIterator<Item = &'a ConsumedCapacity>) -> f64 {
    consumed
        .into_iter()
        .filter_map(ConsumedCapacity::capacity_units)
        .sum()
}
