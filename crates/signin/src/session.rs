//! A session: the token that a user gets by signing in.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use shared::{
    access::UserAccess,
    models::{Secret, Token, TokenHolder, User, credentials::session_epoch},
};
use store::{Error, Result, Store, Stored, Username, Write};
use utoipa::ToSchema;

const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(14 * 24);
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

/// A way to sign in leads to sessions, and so to tokens that never expire.
pub(crate) fn refuse_expiring_token(account: &UserAccess, to: &str) -> Result<()> {
    if account.caller().is_user(account.username())
        && account.caller().token().api_token_expiry().is_some()
    {
        let detail = format!(
            "an API token that expires cannot {to}; sign in, or ask an operator for a reset link"
        );
        return Err(Error::forbidden(detail));
    }
    Ok(())
}

impl Session {
    /// It works once the write is made.
    pub(crate) fn prepare(store: &Store, user: &Stored<User>) -> Result<(Self, Write)> {
        let secret = Secret::for_user();
        let expires = series::time::from_second((store.now() + SESSION_LIFETIME).as_second());
        let mut token = Token::new(
            store,
            &secret,
            TokenHolder::user(user),
            Some("session".into()),
            Some(expires),
        );
        token.session = Some(session_epoch(user).to_owned());
        Ok((
            Self {
                token: secret.reveal().to_owned(),
                username: user.value.username.clone(),
                expires,
                is_new: false,
            },
            token.put(store)?,
        ))
    }

    pub(crate) async fn create(store: &Store, user: &Stored<User>) -> Result<Self> {
        let (session, write) = Self::prepare(store, user)?;
        store.write(write).await.map(|_| session)
    }
}
