//! The time, as something that is passed in.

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

#[derive(Clone)]
pub struct Clock {
    read: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    sleep: Arc<dyn Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync>,
    marks: Arc<Marks>,
}

/// The latest times that the clock has shown, in epoch seconds.
#[derive(Default)]
struct Marks {
    /// Since the last recovery began.
    current: AtomicI64,
    /// Before that, for as long as the recovery has not ended.
    earlier: AtomicI64,
}

impl Clock {
    pub fn system() -> Self {
        Self::new(Timestamp::now)
    }

    pub fn new(now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self {
            read: Arc::new(now),
            sleep: Arc::new(|pause| tokio::time::sleep(pause).boxed()),
            marks: Arc::default(),
        }
    }

    /// A clock that does not show real time has its own way of letting time pass.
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

    /// The latest time at which anything that is stored may have been derived. It is now, unless the
    /// clock has stepped back and the worker has not yet dealt with that.
    pub fn high_water_mark(&self) -> Timestamp {
        let now = self.now();
        let second = self
            .marks
            .current
            .load(SeqCst)
            .max(self.marks.earlier.load(SeqCst));
        now.max(from_second(second))
    }

    pub fn begin_recovery(&self) {
        self.marks
            .earlier
            .fetch_max(self.marks.current.load(SeqCst), SeqCst);
        self.marks.current.store(0, SeqCst);
    }

    pub fn end_recovery(&self) {
        self.marks.earlier.store(0, SeqCst);
    }
}
