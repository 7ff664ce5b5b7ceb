//! Slows guessing down. The count is kept in the table, so that it holds across Lambda's instances.

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};
use shared::models::Token;
use store::{
    Condition, Error, Key, ReadConsistency, Result, Store, Write,
    entity::VERSION,
    get_number, get_text, number, random_id,
    schema::{EXPIRES, Table},
    text,
};

const FREE_ATTEMPTS: u32 = 5;
const MAX_WAIT_SECONDS: i64 = 900;
/// A count is forgotten this long after its last guess.
const COUNT_TTL_SECONDS: i64 = 86_400;

/// The guesses at one subject, whether or not anything has that name.
pub(crate) struct LoginAttempts(Key);

impl LoginAttempts {
    pub fn for_subject(subject: &str) -> Self {
        Self(Token::key(&format!(
            "guess#{}",
            hex::encode(&Sha256::digest(subject)[..16])
        )))
    }

    /// Call this **before** checking the guess, so that many at once gain nothing.
    pub async fn record_attempt(&self, store: &Store) -> Result<()> {
        let now = store.now();
        let old = store
            .get_many(vec![self.0.clone()], ReadConsistency::Consistent)
            .await?
            .remove(&self.0);
        let live = old
            .as_ref()
            .filter(|old| get_number(old, EXPIRES) > Some(now.as_second()));
        let too_fast = |wait: SignedDuration| Error::RateLimited {
            detail: format!("too many tries; wait {} seconds", wait.as_secs().max(1)),
            wait,
        };
        if let Some(next) = live
            .and_then(|old| get_text(old, "next")?.parse::<Timestamp>().ok())
            .filter(|next| now < *next)
        {
            return Err(too_fast(next.duration_since(now)));
        }
        let count = live
            .and_then(|old| get_number::<u32>(old, "count"))
            .unwrap_or(0)
            + 1;
        let mut item = self.0.to_item();
        let version = text(random_id());
        item.extend([
            ("count".into(), number(count)),
            (EXPIRES.into(), number(now.as_second() + COUNT_TTL_SECONDS)),
            (VERSION.into(), version.clone()),
        ]);
        let wait = count
            .checked_sub(FREE_ATTEMPTS)
            .map(|over| SignedDuration::from_secs((2 << over.min(10)).min(MAX_WAIT_SECONDS)));
        item.extend(wait.map(|wait| ("next".into(), text(now + wait))));
        let before = Condition::unchanged(VERSION, old.and_then(|old| old.get(VERSION).cloned()));
        let put = Write::put(Table::Tokens, item).when(Condition::Any(vec![
            before,
            Condition::Equals(VERSION, version),
        ]));
        store
            .write(put)
            .await?
            .then_some(())
            .ok_or_else(|| too_fast(SignedDuration::from_secs(1)))
    }

    pub fn reset_write(&self) -> Write {
        Write::delete(self.0.clone())
    }
}
