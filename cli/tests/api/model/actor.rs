//! A request or a worker invocation that makes progress only when the test delivers its calls.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex},
    task::Poll,
};

use futures_util::{FutureExt, future::LocalBoxFuture};
use tokio::sync::oneshot;

use crate::support::proxy::{DbCall, DbProxy, DbReply};

/// An actor's undelivered calls, each with the channel for its reply.
type Waiting = Arc<Mutex<Vec<(DbCall, oneshot::Sender<DbReply>)>>>;

tokio::task_local! {
    static WAITING: Waiting;
}

/// Installs a hook that holds back every actor's calls to the metrics and digests tables.
pub fn install(proxy: &DbProxy) {
    proxy.hook(|call| async move {
        match WAITING
            .try_with(Arc::clone)
            .ok()
            .filter(|_| call.body.to_string().contains("domain.thing"))
        {
            None => call.forward().await,
            Some(waiting) => {
                let (sender, answer) = oneshot::channel();
                waiting.lock().unwrap().push((call, sender));
                answer.await.unwrap()
            }
        }
    });
}

/// A running request or worker invocation. Dropping an unfinished actor simulates a crash.
pub struct Actor {
    future: LocalBoxFuture<'static, bool>,
    waiting: Waiting,
    /// Whether the actor succeeded, or `None` while it is running.
    pub outcome: Option<bool>,
}

impl Actor {
    pub fn new(work: impl Future<Output = bool> + 'static) -> Self {
        let waiting = Waiting::default();
        Self {
            future: WAITING.scope(waiting.clone(), work).boxed_local(),
            waiting,
            outcome: None,
        }
    }

    /// Runs the actor until it waits, and takes one of its waiting calls at random. Returns `None`
    /// if the actor has finished.
    pub async fn next_call(
        &mut self,
        random: &mut fastrand::Rng,
    ) -> Option<(DbCall, oneshot::Sender<DbReply>)> {
        poll_fn(|context| {
            if self.outcome.is_none()
                && let Poll::Ready(outcome) = self.future.poll_unpin(context)
            {
                self.outcome = Some(outcome);
            }
            let mut waiting = self.waiting.lock().unwrap();
            match (self.outcome, waiting.len()) {
                (Some(_), _) => Poll::Ready(None),
                (None, 0) => Poll::Pending,
                (None, count) => Poll::Ready(Some(waiting.remove(random.u32(..) as usize % count))),
            }
        })
        .await
    }
}
