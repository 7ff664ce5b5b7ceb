//! The one path to DynamoDB. It meters every call, keeps to a time budget, and resends what the SDK
//! does not: throttled calls, unprocessed items and writes that met a transaction.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aws_sdk_dynamodb::{Client, types::ConsumedCapacity};
use jiff::{SignedDuration, Timestamp};

use crate::{CapacityUsage, Clock, Error, Result, cache, capacity, rate_counter, schema::Table};

/// How long one request or tick may use the store.
#[derive(Debug, Clone, Copy)]
pub struct TimeBudget {
    /// After this, work that can end early does.
    pub soft_limit: SignedDuration,
    /// After this, no call starts. With [`crate::CALL_TIMEOUT`] it fits the function's timeout.
    pub hard_limit: SignedDuration,
}

impl TimeBudget {
    pub const REQUEST: Self = Self::seconds(17, 23);
    pub const WORKER: Self = Self::seconds(40, 52);

    pub const fn seconds(work: i64, calls: i64) -> Self {
        Self {
            soft_limit: SignedDuration::from_secs(work),
            hard_limit: SignedDuration::from_secs(calls),
        }
    }
}

pub(crate) struct Connection {
    pub(crate) client: Client,
    prefix: String,
    pub(crate) clock: Clock,
    pub(crate) cache: cache::Cache,
    pub(crate) rate_counter: rate_counter::RateCounter,
    pub(crate) callers: Mutex<capacity::CallerBuckets>,
}

/// What one request or tick gathers on its way.
#[derive(Default)]
pub(crate) struct RequestState {
    pub(crate) usage: CapacityUsage,
    /// `None` for the worker, and for a request that acts in no domain.
    pub(crate) quota: Option<capacity::RequestQuota>,
    pub(crate) was_throttled: bool,
}

/// A handle on the tables. Clones share a meter and a budget; [`Store::with_budget`] starts new ones.
#[derive(Clone)]
pub struct Store {
    pub(crate) connection: Arc<Connection>,
    pub(crate) request_state: Arc<Mutex<RequestState>>,
    pub(crate) budget: Option<(Timestamp, TimeBudget)>,
    /// Whether a throttled call is tried again.
    pub(crate) retries_throttled: bool,
}

impl Store {
    pub fn new(client: Client, prefix: &str, clock: Clock) -> Self {
        let connection = Connection {
            client,
            prefix: prefix.to_owned(),
            clock,
            cache: cache::Cache::default(),
            rate_counter: rate_counter::RateCounter::default(),
            callers: Mutex::default(),
        };
        Self {
            connection: Arc::new(connection),
            request_state: Arc::default(),
            budget: None,
            retries_throttled: true,
        }
    }

    /// The handle for one request or tick.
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

    pub fn usage(&self) -> CapacityUsage {
        self.request_state().usage
    }

    pub(crate) fn request_state(&self) -> MutexGuard<'_, RequestState> {
        self.request_state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// How often this process has been asked about `subject` in a window of that length, this time included.
    pub fn count_in_window(&self, subject: &str, length: SignedDuration) -> u32 {
        self.connection
            .rate_counter
            .count(subject, length, self.now())
            .count
    }

    /// Whether [`Self::count_in_window`] has an open window for `subject`. Asking counts nothing.
    pub fn has_open_window(&self, subject: &str) -> bool {
        self.connection.rate_counter.is_open(subject, self.now())
    }

    /// Refuses `subject` once this process has let it through `most` times within a minute.
    pub fn check_rate_limit(
        &self,
        subject: &str,
        most: u32,
        why: impl FnOnce() -> String,
    ) -> Result<()> {
        let window =
            self.connection
                .rate_counter
                .count(subject, SignedDuration::from_mins(1), self.now());
        if window.count <= most {
            return Ok(());
        }
        Err(Error::RateLimited {
            detail: why(),
            wait: window.end.duration_since(self.now()),
        })
    }

    /// Whether work that can end early should, because the request has used up its time or its capacity units.
    pub fn is_budget_spent(&self) -> bool {
        self.budget_time() >= self.deadline()
    }

    /// Whether the request has used half of its time or half of its capacity units.
    pub fn is_budget_half_spent(&self) -> bool {
        self.budget
            .is_some_and(|(start, budget)| self.budget_time() >= start + budget.soft_limit / 2)
    }

    /// How far the request has got towards its [`Self::deadline`]. That is now, unless it uses up its capacity units
    /// faster than its time. So whatever shares out a request's time also shares out its units.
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

    /// The [`Self::budget_time`] at which work that can end early should.
    pub fn deadline(&self) -> Timestamp {
        self.budget
            .map_or(Timestamp::MAX, |(start, budget)| start + budget.soft_limit)
    }

    pub fn table_name(&self, table: Table) -> String {
        format!("{}{}", self.connection.prefix, table.spec().name)
    }

    /// The client, for one more call.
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
        let mut notes = self.request_state();
        if let Some(allowance) = &notes.quota {
            allowance.check_call(notes.usage, now)?;
        }
        notes.usage.calls += 1;
        Ok(&self.connection.client)
    }

    pub(crate) fn meter_read(&self, units: f64) {
        self.meter(units, 0.0);
    }

    pub(crate) fn meter_write(&self, units: f64) {
        self.meter(0.0, units);
    }

    fn meter(&self, read: f64, write: f64) {
        let mut notes = self.request_state();
        notes.usage.read += read;
        notes.usage.write += write;
        if let Some(allowance) = &mut notes.quota {
            allowance.charge(read, write);
        }
    }
}

pub(crate) fn units<'a>(consumed: impl IntoIterator<Item = &'a ConsumedCapacity>) -> f64 {
    consumed
        .into_iter()
        .filter_map(ConsumedCapacity::capacity_units)
        .sum()
}
