//! Start-time fair queueing: the next call comes from the account that has used the least time.

use std::{collections::VecDeque, sync::Arc, time::Duration};

struct AccountQueue<T> {
    account: Arc<str>,
    calls: VecDeque<T>,
    /// The virtual time at which the account's next call starts.
    start: Duration,
}

/// A queue that shares time equally between accounts. The calls of one account stay in order.
pub struct FairQueue<T> {
    queues: Vec<AccountQueue<T>>,
    /// The virtual start time of the last call served. An account that was idle starts from this
    /// time, so it earns no credit while idle.
    virtual_time: Duration,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self {
            queues: Vec::new(),
            virtual_time: Duration::ZERO,
        }
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, account: Arc<str>, call: T) {
        match self
            .queues
            .iter_mut()
            .find(|queue| queue.account == account)
        {
            Some(queue) => queue.calls.push_back(call),
            None => self.queues.push(AccountQueue {
                account,
                calls: VecDeque::from([call]),
                start: self.virtual_time,
            }),
        }
    }

    /// Passes the next call to `serve`, which returns how long the call took. Returns `false` if no
    /// call is waiting.
    pub fn serve_next(&mut self, serve: impl FnOnce(T) -> Duration) -> bool {
        let waiting = self
            .queues
            .iter_mut()
            .filter(|queue| !queue.calls.is_empty());
        let Some(queue) = waiting.min_by_key(|queue| queue.start) else {
            // No account is waiting, so past usage no longer matters.
            self.queues.clear();
            return false;
        };
        let now = queue.start;
        queue.start += queue.calls.pop_front().map(serve).unwrap_or_default();
        self.virtual_time = now;
        self.queues
            .retain(|queue| !queue.calls.is_empty() || queue.start > now);
        true
    }
}
