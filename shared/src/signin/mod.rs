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
    Result, Store, Stored, Username,
    store::{Write, text_of},
    tokens::{Holder, Secret, Token},
    users::User,
};

const LIFE: SignedDuration = SignedDuration::from_hours(14 * 24);
/// On a user. It changes with the password, which ends all sessions and links at once, without finding them.
const EPOCH: &str = "$epoch";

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
