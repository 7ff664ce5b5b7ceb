//! Makes transactions idempotent: a retry with the same token gets the reply of the first attempt.
//!
//! `dynoxide` does this too, but scans all tokens of the last ten minutes for each transaction.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// How long a reply is kept. The SDK makes a new token for each call, and stops retrying after a
/// few seconds.
const MAX_AGE: Duration = Duration::from_secs(120);

/// The replies to recently committed transactions, by their `ClientRequestToken`.
#[derive(Default)]
pub struct RecentTransactions(Mutex<Replies>);

#[derive(Default)]
struct Replies {
    by_token: HashMap<String, Vec<u8>>,
    oldest_first: VecDeque<(Instant, String)>,
}

impl RecentTransactions {
    /// Calls `commit`, or returns the earlier reply if a transaction with this token has succeeded.
    pub fn commit_once(
        &self,
        token: String,
        commit: impl FnOnce() -> dynoxide::Result<Vec<u8>>,
    ) -> dynoxide::Result<Vec<u8>> {
        let mut replies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some((_, expired_token)) = replies
            .oldest_first
            .pop_front_if(|(committed_at, _)| committed_at.elapsed() > MAX_AGE)
        {
            replies.by_token.remove(&expired_token);
        }
        if let Some(reply) = replies.by_token.get(&token) {
            return Ok(reply.clone());
        }
        let reply = commit()?;
        replies.by_token.insert(token.clone(), reply.clone());
        replies.oldest_first.push_back((Instant::now(), token));
        Ok(reply)
    }
}
