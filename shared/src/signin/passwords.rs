//! Passwords, kept as Argon2id hashes with 19 MiB and two passes.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use tokio::sync::Semaphore;

use super::{EPOCH, Guess, Session};
use crate::{
    Error, Result, Store, Stored, Username,
    access::{Account, Visitor},
    entity::{self, VERSION},
    random_id,
    store::{Backoff, text, text_of},
    users::{self, User},
};

const PASSWORD: &str = "$password";
const LENGTH: std::ops::RangeInclusive<usize> = 8..=256;

/// Off the threads that serve requests, and few at once, since each takes its memory.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static SLOTS: Semaphore = Semaphore::const_new(2);
    let slot = SLOTS.acquire().await;
    tokio::task::spawn_blocking(move || (work(), drop(slot)).0).await.map_err(Error::storage)
}

pub(crate) struct Hashed(String);

impl Hashed {
    pub async fn new(password: &str) -> Result<Self> {
        if !LENGTH.contains(&password.chars().count()) {
            return Err(Error::invalid("password", "a password has 8 to 256 characters"));
        }
        let password = password.to_owned();
        let hash =
            aside(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string())).await?;
        hash.map(Self).map_err(Error::storage)
    }

    /// The user's next version, which ends their sessions and links.
    pub fn given_to(&self, user: &Stored<User>) -> Stored<User> {
        user.clone().with(PASSWORD, text(&self.0)).with(EPOCH, text(random_id())).with(VERSION, text(random_id()))
    }
}

pub(super) fn guesses_at(username: &str) -> Guess {
    Guess::at(&format!("password#{username}"))
}

/// It makes the same calls, and takes as long, whether or not there is such a user or password.
async fn is_right(store: &Store, username: &str, user: Option<&Stored<User>>, password: &str) -> Result<bool> {
    guesses_at(username).count(store).await?;
    let (stored, password) =
        (user.and_then(|user| text_of(&user.item, PASSWORD)).map(str::to_owned), password.to_owned());
    let is_right = aside(move || match stored.and_then(|stored| PasswordHash::new(&stored).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => std::hint::black_box(Argon2::default().hash_password(password.as_bytes())).is_ok_and(|_| false),
    });
    Ok(is_right.await? && store.write(guesses_at(username).forget()).await?)
}

/// `None` if the two do not match.
pub async fn sign_in(visitor: &Visitor, username: &Username, password: &str) -> Result<Option<Session>> {
    let store = &visitor.store;
    let user = entity::find::<User>(store, &users::key(username)).await?.filter(Stored::is_live);
    match (is_right(store, username, user.as_ref(), password).await?, user) {
        (true, Some(user)) => Session::begin(store, &user).await.map(Some),
        _ => Ok(None),
    }
}

/// Users who have a password must give it to change their own.
pub async fn change(account: &Account, current: Option<&str>, password: &str) -> Result<()> {
    let (store, username, mut backoff) = (&account.caller.store, &account.username, Backoff::default());
    let hashed = Hashed::new(password).await?;
    loop {
        let user = users::get(account).await?;
        if account.caller.is(username) && user.item.contains_key(PASSWORD) {
            let current = current.ok_or_else(|| Error::invalid("current", "give the password that you have now"))?;
            if !is_right(store, username, Some(&user), current).await? {
                return Err(Error::invalid("current", "this is not the password that you have now"));
            }
        }
        if store.write(hashed.given_to(&user).put_over(Some(&user))).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
