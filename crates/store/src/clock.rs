//! A clock that tests can replace, and that notices when the time steps back.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use series::time::from_second;

/// The source of the current time and of sleeps. Clones share their high-water marks.
#[derive(Clone)]
pub struct Clock {
    read: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    sleep: Arc<dyn Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync>,
    marks: Arc<HighWaterMarks>,
}

/// The latest times that the clock has returned, in epoch seconds.
#[derive(Default)]
struct HighWaterMarks {
    /// The latest time since the last call of [`Clock::begin_recovery`].
    current: AtomicI64,
    /// The latest time before that call. [`Clock::end_recovery`] clears it.
    earlier: AtomicI64,
}

impl Clock {
    pub fn system() -> Self {
        Self::new(Timestamp::now)
    }

    /// A clock that gets the time from `now`, and sleeps in real time.
    pub fn new(now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self {
            read: Arc::new(now),
            sleep: Arc::new(|pause| tokio::time::sleep(pause).boxed()),
            marks: Arc::default(),
        }
    }

    /// Replaces the way of sleeping, so that a fake clock can advance instead of waiting.
    #[must_use]
    pub fn with_sleep(
        self,
        sleep: impl Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            sleep: Arc::new(sleep),
            ..self
        }
    }

    pub fn sleep(&self, pause: Duration) -> BoxFuture<'static, ()> {
        (self.sleep)(pause)
    }

    pub fn now(&self) -> Timestamp {
        let now = (self.read)();
        self.marks.current.fetch_max(now.as_second(), SeqCst);
        now
    }

    /// The latest time that this clock has returned, and so the latest time from which stored data
    /// may have been derived. This is the current time, unless the clock has stepped back and the
    /// worker has not yet finished its recovery.
    pub fn high_water_mark(&self) -> Timestamp {
        let now = self.now();
        let second = self
            .marks
            .current
            .load(SeqCst)
            .max(self.marks.earlier.load(SeqCst));
        now.max(from_second(second))
    }

    /// Starts a new high-water mark, because the worker is about to repair the data that was
    /// derived before the clock stepped back. The old mark applies until [`Self::end_recovery`].
    pub fn begin_recovery(&self) {
        self.marks
            .earlier
            .fetch_max(self.marks.current.load(SeqCst), SeqCst);
        self.marks.current.store(0, SeqCst);
    }

    /// Forgets the high-water mark from before [`Self::begin_recovery`].
    pub fn end_recovery(&self) {
        self.marks.earlier.store(0, SeqCst);
    }
}
