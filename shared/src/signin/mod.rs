//! The ways to a session: a password, a one-time link, or an identity that a provider has vouched for.

mod guesses;
pub mod identities;
pub mod links;
pub mod passwords;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) use self::guesses::Guess;
use crate::{
    Error, Result, Store, Stored, Username,
    access::Account,
    entity,
    id_records::{self, IdRecord},
    store::{Freshness, Write, text_of},
    tokens::{Holder, Secret, Token},
    users::{self, User},
};

const LIFE: SignedDuration = SignedDuration::from_hours(14 * 24);
/// On a user. It changes with the password, which ends all sessions and links at once, without finding them.
const EPOCH: &str = "$epoch";
const PASSWORD: &str = "$password";
/// On a user. It changes when the password is reset, which also ends all API tokens.
const LAST_RESET: &str = "$last_reset";
/// The attributes of a user that are also kept in their [`IdRecord`].
pub(crate) const CREDENTIALS: [&str; 2] = [PASSWORD, EPOCH];

#[derive(Serialize, ToSchema)]
pub struct Session {
    /// Send it as `Authorization: Bearer TOKEN`. `DELETE /v1/me/token` signs out.
    pub token: String,
    pub username: Username,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
    /// Whether an invitation has just made the user. If not, that invitation is still to be accepted.
    pub is_new: bool,
}

pub(crate) fn epoch(user: &Stored<User>) -> &str {
    text_of(&user.item, EPOCH).unwrap_or_default()
}

pub(crate) fn last_reset(user: &Stored<User>) -> Option<&str> {
    text_of(&user.item, LAST_RESET)
}

/// Refuses a session that a new password has ended, and any token that a reset has ended.
pub(crate) fn check_not_ended(token: &Token, user: &Stored<User>) -> Result<()> {
    let Holder::User { last_reset: seen, .. } = &token.holder else { return Ok(()) };
    let is_reset = last_reset(user).is_some_and(|last| seen.as_deref() != Some(last));
    let is_old_session = token.session.as_ref().is_some_and(|began| began != epoch(user));
    if is_reset || is_old_session { Err(Error::Unauthenticated) } else { Ok(()) }
}

/// A live user with their credentials, by a consistent read.
async fn find_user(store: &Store, username: &Username) -> Result<Option<Stored<User>>> {
    let key = users::key(username);
    match entity::find::<User>(store, &key).await?.filter(Stored::is_live) {
        Some(user) if id_records::lacks_credentials(&user) => {
            Ok(Some(IdRecord::read(store, &key, Freshness::Consistent).await?.restore_credentials(user)))
        }
        other => Ok(other),
    }
}

/// The account's user, for a change to how they sign in. The caller's own token is checked again without the
/// cache, so that it cannot leave a successor in the seconds after a reset.
pub(crate) async fn load_account(account: &Account) -> Result<Stored<User>> {
    let user = find_user(&account.caller.store, &account.username).await?.ok_or(Error::NotFound("user"))?;
    if account.caller.is(&account.username) {
        check_not_ended(&account.caller.token, &user)?;
    }
    Ok(user)
}

/// A way to sign in leads to sessions, and so to tokens that never expire.
fn refuse_expiring_token(account: &Account, to: &str) -> Result<()> {
    if account.caller.is(&account.username) && account.caller.token.api_token_expiry().is_some() {
        let detail = format!("an API token that expires cannot {to}; sign in, or ask an operator for a reset link");
        return Err(Error::forbidden(detail));
    }
    Ok(())
}

impl Session {
    /// It works once the write is made.
    pub(crate) fn of(store: &Store, user: &Stored<User>) -> Result<(Self, Write)> {
        let (secret, expires) = (Secret::for_user(), series::time::from_second((store.now() + LIFE).as_second()));
        let mut token = Token::new(store, &secret, Holder::user(user), Some("session".into()), Some(expires));
        token.session = Some(epoch(user).to_owned());
        Ok((
            Self { token: secret.reveal().to_owned(), username: user.value.username.clone(), expires, is_new: false },
            token.put(store)?,
        ))
    }

    async fn begin(store: &Store, user: &Stored<User>) -> Result<Self> {
        let (session, write) = Self::of(store, user)?;
        store.write(write).await.map(|_| session)
    }
}
