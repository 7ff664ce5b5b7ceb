//! The thread that makes the store's calls. SQLite has one writer, so several would spend their time waking each other.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use crate::FairQueue;

type Call = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct CallQueue(mpsc::Sender<(Arc<str>, Call)>);

impl CallQueue {
    /// The thread ends once every clone is dropped.
    pub fn start() -> Self {
        let (sender, incoming) = mpsc::channel();
        std::thread::spawn(move || serve_calls(&incoming));
        Self(sender)
    }

    /// Queues `work` at once. It is skipped if the receiver is dropped before its turn, as after a timeout.
    /// If it panics, the receiver gets an error and other calls go on.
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
            incoming.try_iter().for_each(|(account, call)| queue.push(account, call));
        }
    }
}

fn run_timed(call: Call) -> Duration {
    let started = Instant::now();
    catch_unwind(AssertUnwindSafe(call)).ok();
    started.elapsed()
}
