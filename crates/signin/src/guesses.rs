//! Slows guessing down. The count is kept in the table, so that it holds across Lambda's instances.

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};
use shared::models::Token;
use store::{
    Condition, Error, Freshness, Key, Result, Store, Write,
    entity::VERSION,
    number, number_of, random_id,
    schema::{EXPIRES, Table},
    text, text_of,
};

const FREE: u32 = 5;
const LONGEST_WAIT: i64 = 900;
/// A count is forgotten this long after its last guess.
const MEMORY: i64 = 86_400;

/// The guesses at one subject, whether or not anything has that name.
pub(crate) struct Guess(Key);

impl Guess {
    pub fn at(subject: &str) -> Self {
        Self(Token::key(&format!("guess#{}", hex::encode(&Sha256::digest(subject)[..16]))))
    }

    /// Call this **before** checking the guess, so that many at once gain nothing.
    pub async fn count(&self, store: &Store) -> Result<()> {
        let (now, old) =
            (store.now(), store.get_many(vec![self.0.clone()], Freshness::Consistent).await?.remove(&self.0));
        let live = old.as_ref().filter(|old| number_of(old, EXPIRES) > Some(now.as_second()));
        let too_fast = |wait: SignedDuration| Error::TooFast {
            detail: format!("too many tries; wait {} seconds", wait.as_secs().max(1)),
            wait,
        };
        if let Some(next) =
            live.and_then(|old| text_of(old, "next")?.parse::<Timestamp>().ok()).filter(|next| now < *next)
        {
            return Err(too_fast(next.duration_since(now)));
        }
        let count = live.and_then(|old| number_of::<u32>(old, "count")).unwrap_or(0) + 1;
        let (mut item, version) = (self.0.encode(), text(random_id()));
        item.extend([
            ("count".into(), number(count)),
            (EXPIRES.into(), number(now.as_second() + MEMORY)),
            (VERSION.into(), version.clone()),
        ]);
        let wait = count.checked_sub(FREE).map(|over| SignedDuration::from_secs((2 << over.min(10)).min(LONGEST_WAIT)));
        item.extend(wait.map(|wait| ("next".into(), text(now + wait))));
        let before = Condition::as_read(VERSION, old.and_then(|old| old.get(VERSION).cloned()));
        let put =
            Write::put(Table::Tokens, item).when(Condition::Any(vec![before, Condition::Equals(VERSION, version)]));
        store.write(put).await?.then_some(()).ok_or_else(|| too_fast(SignedDuration::from_secs(1)))
    }

    pub fn forget(&self) -> Write {
        Write::delete(self.0.clone())
    }
}
