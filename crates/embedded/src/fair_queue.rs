//! Start-time fair queueing: the next call is that of the account which has had the least service.

use std::{collections::VecDeque, sync::Arc, time::Duration};

struct AccountQueue<T> {
    account: Arc<str>,
    calls: VecDeque<T>,
    /// The virtual time at which its next call starts.
    start: Duration,
}

/// One account's calls keep their order.
pub struct FairQueue<T> {
    queues: Vec<AccountQueue<T>>,
    /// The start of the call that was taken last. An account that was idle joins here, so it saves up no credit.
    virtual_time: Duration,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { queues: Vec::new(), virtual_time: Duration::ZERO }
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, account: Arc<str>, call: T) {
        match self.queues.iter_mut().find(|queue| queue.account == account) {
            Some(queue) => queue.calls.push_back(call),
            None => self.queues.push(AccountQueue { account, calls: VecDeque::from([call]), start: self.virtual_time }),
        }
    }

    /// Hands the next call to `serve`, which returns how long it took. Returns `false` if no call is waiting.
    pub fn serve_next(&mut self, serve: impl FnOnce(T) -> Duration) -> bool {
        let waiting = self.queues.iter_mut().filter(|queue| !queue.calls.is_empty());
        let Some(queue) = waiting.min_by_key(|queue| queue.start) else {
            // Nobody waited for the time that was used, so nobody owes any.
            self.queues.clear();
            return false;
        };
        let now = queue.start;
        queue.start += queue.calls.pop_front().map(serve).unwrap_or_default();
        self.virtual_time = now;
        self.queues.retain(|queue| !queue.calls.is_empty() || queue.start > now);
        true
    }
}
