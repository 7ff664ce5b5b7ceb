//! Passwords, kept as Argon2id hashes with 19 MiB and two passes.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use jiff::Timestamp;
use shared::{
    access::{AnonymousAccess, UserAccess},
    id_records,
    models::{
        Token, User,
        credentials::{EPOCH, LAST_RESET, PASSWORD},
    },
    usernames::{self, UsernameMatches},
    users::load_account,
};
use store::{
    Backoff, Error, Item, Result, Store, Stored, Username, Write, entity::VERSION, get_text,
    random_id, text,
};
use tokio::sync::Semaphore;

use crate::{Session, attempts::LoginAttempts, identities, session::refuse_expiring_token};

const LENGTH: std::ops::RangeInclusive<usize> = 8..=256;

/// Off the threads that serve requests, and few at once, since each takes its memory.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static SLOTS: Semaphore = Semaphore::const_new(2);
    let slot = SLOTS.acquire().await;
    tokio::task::spawn_blocking(move || (work(), drop(slot)).0)
        .await
        .map_err(Error::storage)
}

pub(crate) struct HashedPassword(String);

impl HashedPassword {
    pub async fn new(password: &str) -> Result<Self> {
        if !LENGTH.contains(&password.chars().count()) {
            return Err(Error::invalid(
                "password",
                "a password has 8 to 256 characters",
            ));
        }
        let password = password.to_owned();
        let hash = run_blocking(move || {
            Argon2::default()
                .hash_password(password.as_bytes())
                .map(|hash| hash.to_string())
        })
        .await?;
        hash.map(Self).map_err(Error::storage)
    }

    /// The user's next version, which ends their sessions and links.
    pub fn apply_to(&self, user: &Stored<User>) -> Stored<User> {
        user.clone()
            .with_attribute(PASSWORD, text(&self.0))
            .with_attribute(EPOCH, text(random_id()))
            .with_attribute(VERSION, text(random_id()))
    }
}

pub(super) fn has_password(user: &Stored<User>) -> bool {
    user.item.contains_key(PASSWORD)
}

/// The user with a new password, and the writes that store it.
///
/// A reset is also how an account is taken back from an intruder, so it ends every other way in.
pub(super) async fn replace(
    store: &Store,
    user: &Stored<User>,
    hashed: &HashedPassword,
    is_reset: bool,
) -> Result<(Stored<User>, Vec<Write>)> {
    let mut new = hashed.apply_to(user);
    if is_reset {
        // This ends the tokens that the lagging index does not show yet. Deleting the others keeps them out of lists.
        new = new.with_attribute(LAST_RESET, text(random_id()));
        let is_way_in = |item: &Item| {
            identities::is_oidc_link(item) || Token::decode(item, Timestamp::MIN).is_some()
        };
        for owner in id_records::token_owners(store, user).await? {
            id_records::delete_owned(store, &owner, is_way_in).await?;
        }
    }
    let mut writes = vec![
        new.conditional_put(Some(user)),
        usernames::add_to_index(&user.value.username),
    ];
    writes.extend(id_records::save_write(&new));
    Ok((new, writes))
}

pub(super) fn password_attempts(username: &str) -> LoginAttempts {
    LoginAttempts::for_subject(&format!("password#{username}"))
}

/// It makes the same calls, and takes as long, whether or not there is such a user or password.
async fn is_right(
    store: &Store,
    username: &str,
    user: Option<&Stored<User>>,
    password: &str,
) -> Result<bool> {
    password_attempts(username).record_attempt(store).await?;
    let stored = user
        .and_then(|user| get_text(&user.item, PASSWORD))
        .map(str::to_owned);
    let password = password.to_owned();
    let is_right =
        run_blocking(
            move || match stored.and_then(|stored| PasswordHash::new(&stored).ok()) {
                Some(hash) => Argon2::default()
                    .verify_password(password.as_bytes(), &hash)
                    .is_ok(),
                None => std::hint::black_box(Argon2::default().hash_password(password.as_bytes()))
                    .is_ok_and(|_| false),
            },
        );
    Ok(is_right.await?
        && store
            .write(password_attempts(username).reset_write())
            .await?)
}

/// `None` if the two do not match. The name may be in any case, unless that fits several users.
pub async fn sign_in(
    anonymous: &AnonymousAccess,
    username: &Username,
    password: &str,
) -> Result<Option<Session>> {
    let store = anonymous.store();
    let matches = UsernameMatches::find(store, username).await?;
    let user = matches.best_match();
    // All spellings share one count of guesses, whether or not anyone has the name.
    let subject = user.map_or_else(
        || username.to_ascii_lowercase(),
        |user| user.value.username.to_string(),
    );
    match (is_right(store, &subject, user, password).await?, user) {
        (true, Some(user)) => Session::create(store, user).await.map(Some),
        _ => Ok(None),
    }
}

/// Users who have a password must give it to change their own. An operator who replaces another user's resets it.
pub async fn change(account: &UserAccess, current: Option<&str>, password: &str) -> Result<()> {
    let store = account.caller().store();
    let is_own = account.caller().is_user(account.username());
    let hashed = HashedPassword::new(password).await?;
    let mut backoff = Backoff::default();
    loop {
        let user = load_account(account).await?;
        if !has_password(&user) {
            refuse_expiring_token(account, "set its user's first password")?;
        } else if is_own {
            let current = current
                .ok_or_else(|| Error::invalid("current", "give the password that you have now"))?;
            if !is_right(store, account.username(), Some(&user), current).await? {
                return Err(Error::invalid(
                    "current",
                    "this is not the password that you have now",
                ));
            }
        }
        let (_, writes) = replace(store, &user, &hashed, has_password(&user) && !is_own).await?;
        if store.commit(writes).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
