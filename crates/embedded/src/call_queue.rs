//! Runs the store's calls on one thread. SQLite allows one writer at a time, so more threads would
//! only contend for its lock.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use crate::FairQueue;

type Call = Box<dyn FnOnce() + Send>;

/// A handle to the store's thread, which serves the queued calls fairly between accounts.
#[derive(Clone)]
pub struct CallQueue(mpsc::Sender<(Arc<str>, Call)>);

impl CallQueue {
    /// Starts the thread, which ends after every clone of the handle is dropped.
    pub fn start() -> Self {
        let (sender, incoming) = mpsc::channel();
        std::thread::spawn(move || serve_calls(&incoming));
        Self(sender)
    }

    /// Queues `work` immediately, and returns a receiver for its result.
    ///
    /// The work is skipped if the receiver is dropped before the work starts, as after a timeout.
    /// If the work panics, the receiver gets an error and other calls continue.
    pub fn run<T: Send + 'static>(
        &self,
        account: impl Into<Arc<str>>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (reply, receiver) = oneshot::channel();
        let call = move || {
            if !reply.is_closed() {
                reply.send(work()).ok();
            }
        };
        self.0.send((account.into(), Box::new(call))).ok();
        receiver
    }
}

fn serve_calls(incoming: &mpsc::Receiver<(Arc<str>, Call)>) {
    let mut queue = FairQueue::default();
    while let Ok((account, call)) = incoming.recv() {
        queue.push(account, call);
        while queue.serve_next(run_timed) {
            incoming
                .try_iter()
                .for_each(|(account, call)| queue.push(account, call));
        }
    }
}

fn run_timed(call: Call) -> Duration {
    let started = Instant::now();
    catch_unwind(AssertUnwindSafe(call)).ok();
    started.elapsed()
}
