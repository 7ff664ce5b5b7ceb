//! Rate-limits guesses, such as at a password. The count is stored in the tokens table, so that all
//! Lambda instances share it.

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};
use shared::models::Token;
use store::{
    Error, Item, Key, ReadConsistency, Result, Store, Write,
    entity::VERSION,
    get_number, get_text, number,
    schema::{EXPIRES, Table},
    text,
};

/// After this many attempts, each further attempt must wait. The wait doubles every time.
const FREE_ATTEMPTS: u32 = 5;
const MAX_WAIT_SECONDS: i64 = 900;
/// A count is forgotten this long after the last attempt.
const COUNT_TTL_SECONDS: i64 = 86_400;

/// The attribute with the number of attempts.
const COUNT: &str = "count";
/// The attribute with the earliest time of the next attempt.
const NEXT_ATTEMPT: &str = "next";

/// The counter of failed attempts at one subject, such as a username. The subject need not exist.
pub(crate) struct LoginAttempts {
    key: Key,
}

impl LoginAttempts {
    pub fn for_subject(subject: &str) -> Self {
        let hash = hex::encode(&Sha256::digest(subject)[..16]);
        Self {
            key: Token::key(&format!("guess#{hash}")),
        }
    }

    /// Counts one attempt, or fails with [`Error::RateLimited`] if the attempt comes too soon.
    ///
    /// Call this **before** checking the guess, so that parallel guesses cannot get past the limit.
    pub async fn record_attempt(&self, store: &Store) -> Result<()> {
        let now = store.now();
        let stored = store
            .get_many(vec![self.key.clone()], ReadConsistency::Consistent)
            .await?
            .remove(&self.key);
        // DynamoDB deletes expired items only after a delay.
        let unexpired = stored
            .as_ref()
            .filter(|item| get_number(item, EXPIRES) > Some(now.as_second()));

        let next_attempt =
            unexpired.and_then(|item| get_text(item, NEXT_ATTEMPT)?.parse::<Timestamp>().ok());
        if let Some(next_attempt) = next_attempt
            && now < next_attempt
        {
            return Err(rate_limited(next_attempt.duration_since(now)));
        }

        let earlier_attempts = unexpired.and_then(|item| get_number::<u32>(item, COUNT));
        let item = self.counter_item(earlier_attempts.unwrap_or(0) + 1, now);
        let version = stored.and_then(|item| item.get(VERSION).cloned());
        let (put, _) = Write::put_versioned(Table::Tokens, item, VERSION, version);
        if !store.write(put).await? {
            // A parallel attempt was counted first.
            return Err(rate_limited(SignedDuration::from_secs(1)));
        }
        Ok(())
    }

    /// The write that clears the count after a successful attempt.
    pub fn reset_write(&self) -> Write {
        Write::delete(self.key.clone())
    }

    fn counter_item(&self, count: u32, now: Timestamp) -> Item {
        let mut item = self.key.to_item();
        item.insert(COUNT.into(), number(count));
        item.insert(EXPIRES.into(), number(now.as_second() + COUNT_TTL_SECONDS));
        if let Some(excess) = count.checked_sub(FREE_ATTEMPTS) {
            let wait = SignedDuration::from_secs((2 << excess.min(10)).min(MAX_WAIT_SECONDS));
            item.insert(NEXT_ATTEMPT.into(), text(now + wait));
        }
        item
    }
}

fn rate_limited(wait: SignedDuration) -> Error {
    Error::RateLimited {
        detail: format!("too many tries; wait {} seconds", wait.as_secs().max(1)),
        wait,
    }
}
