//! Setting and checking passwords. They are stored as Argon2id hashes, with 19 MiB and two passes.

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
    users::load_account,
};
use store::{
    Attempt, Error, Item, Result, Store, Stored, Username, Write, entity::VERSION, get_text,
    random_id, retry_on_conflict, text,
};
use tokio::sync::Semaphore;
use usernames::UsernameMatches;

use crate::{Session, attempts::LoginAttempts, identities, session::refuse_expiring_token};

const ALLOWED_LENGTH: std::ops::RangeInclusive<usize> = 8..=256;

/// Runs a hash computation off the async threads. At most two run at once, because each needs
/// 19 MiB of memory.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static PERMITS: Semaphore = Semaphore::const_new(2);
    let permit = PERMITS.acquire().await;
    let task = tokio::task::spawn_blocking(move || {
        // The task holds the permit, because it runs on even if the request is cancelled.
        let _permit = permit;
        work()
    });
    task.await.map_err(Error::storage)
}

/// The hash of a new password whose length has been checked.
pub(crate) struct HashedPassword(String);

impl HashedPassword {
    pub async fn new(password: &str) -> Result<Self> {
        if !ALLOWED_LENGTH.contains(&password.chars().count()) {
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

    /// Returns the user with this password and a new session epoch. Storing that user ends their
    /// sessions and invalidates their sign-in and reset links.
    pub fn apply_to(&self, user: &Stored<User>) -> Stored<User> {
        user.clone()
            .with_attribute(PASSWORD, text(&self.0))
            .with_attribute(EPOCH, text(random_id()))
            .with_attribute(VERSION, text(random_id()))
    }
}

pub(crate) fn has_password(user: &Stored<User>) -> bool {
    user.item.contains_key(PASSWORD)
}

/// Returns the user with the new password, and the writes that store the change.
///
/// A reset is also how an account is taken back from an intruder. So a reset deletes the user's
/// tokens and OIDC identities, and does so at once, before the returned writes are committed.
pub(crate) async fn replace(
    store: &Store,
    user: &Stored<User>,
    hashed: &HashedPassword,
    is_reset: bool,
) -> Result<(Stored<User>, Vec<Write>)> {
    let mut updated = hashed.apply_to(user);
    if is_reset {
        // The index can lag, so the deletion below can miss a new token. Changing `LAST_RESET`
        // invalidates such tokens too. The deletion keeps invalid tokens out of lists.
        updated = updated.with_attribute(LAST_RESET, text(random_id()));
        let is_credential = |item: &Item| {
            identities::is_oidc_link(item) || Token::decode(item, Timestamp::MIN).is_some()
        };
        for owner in id_records::token_owners(store, user).await? {
            id_records::delete_owned(store, &owner, is_credential).await?;
        }
    }
    let mut writes = vec![
        updated.conditional_put(Some(user)),
        usernames::add_to_index(&user.value.username),
    ];
    writes.extend(id_records::save_write(&updated));
    Ok((updated, writes))
}

/// The counter of wrong passwords for a username.
pub(crate) fn password_attempts(username: &str) -> LoginAttempts {
    LoginAttempts::for_subject(&format!("password#{username}"))
}

/// Counts the attempt and checks the password. A correct password resets the count.
///
/// A wrong password causes the same calls and takes the same time whether or not the user exists
/// or has a password. So the timing does not reveal which usernames exist.
async fn is_correct_password(
    store: &Store,
    username: &str,
    user: Option<&Stored<User>>,
    password: &str,
) -> Result<bool> {
    let attempts = password_attempts(username);
    attempts.record_attempt(store).await?;
    let stored_hash = user
        .and_then(|user| get_text(&user.item, PASSWORD))
        .map(str::to_owned);
    let password = password.to_owned();
    if !run_blocking(move || matches_hash(&password, stored_hash.as_deref())).await? {
        return Ok(false);
    }
    store.write(attempts.reset_write()).await
}

fn matches_hash(password: &str, stored_hash: Option<&str>) -> bool {
    let argon2 = Argon2::default();
    match stored_hash.and_then(|hash| PasswordHash::new(hash).ok()) {
        Some(hash) => argon2.verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            // Spend as much time as a real check would.
            let _ = std::hint::black_box(argon2.hash_password(password.as_bytes()));
            false
        }
    }
}

/// Creates a session, or returns `None` if the username or the password is wrong.
///
/// The username may be given in any letter case, unless that would match several users.
pub async fn sign_in(
    anonymous: &AnonymousAccess,
    username: &Username,
    password: &str,
) -> Result<Option<Session>> {
    let store = anonymous.store();
    let matches = UsernameMatches::find(store, username).await?;
    let user = matches.best_match();
    // All spellings of a name share one count of attempts, whether or not the user exists.
    let counted_name = match user {
        Some(user) => user.value.username.to_string(),
        None => username.to_ascii_lowercase(),
    };
    let is_correct = is_correct_password(store, &counted_name, user, password).await?;
    match user {
        Some(user) if is_correct => Session::create(store, user).await.map(Some),
        _ => Ok(None),
    }
}

/// Sets a user's password.
///
/// Users who have a password must give it as `current` to change their own. When an operator
/// replaces another user's password, that is a reset, which also ends the user's other credentials.
pub async fn change(account: &UserAccess, current: Option<&str>, password: &str) -> Result<()> {
    let hashed = HashedPassword::new(password).await?;
    retry_on_conflict(|| try_change(account, current, &hashed)).await
}

async fn try_change(
    account: &UserAccess,
    current: Option<&str>,
    hashed: &HashedPassword,
) -> Result<Attempt<()>> {
    let store = account.caller().store();
    let is_own_account = account.caller().is_user(account.username());
    let user = load_account(account).await?;
    if !has_password(&user) {
        refuse_expiring_token(account, "set its user's first password")?;
    } else if is_own_account {
        let current = current
            .ok_or_else(|| Error::invalid("current", "give the password that you have now"))?;
        if !is_correct_password(store, account.username(), Some(&user), current).await? {
            return Err(Error::invalid(
                "current",
                "this is not the password that you have now",
            ));
        }
    }
    let is_reset = has_password(&user) && !is_own_account;
    let (_, writes) = replace(store, &user, hashed, is_reset).await?;
    Ok(Attempt::done_if(store.commit(writes).await?, ()))
}
