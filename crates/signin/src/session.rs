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

/// The session of a user who has signed in.
#[derive(Serialize, ToSchema)]
pub struct Session {
    /// Send this token as `Authorization: Bearer TOKEN`. `DELETE /v1/me/token` signs out.
    pub token: String,
    pub username: Username,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
    /// Whether this request created the user from an invitation. If it is false, an invitation in
    /// the request was not used and can still be accepted.
    pub is_new: bool,
}

/// Stops an API token that expires from giving its own user a way to sign in. Signing in yields a
/// session, and a session can issue tokens that never expire.
pub(crate) fn refuse_expiring_token(account: &UserAccess, action: &str) -> Result<()> {
    if account.caller().is_user(account.username())
        && account.caller().token().api_token_expiry().is_some()
    {
        let detail = format!(
            "an API token that expires cannot {action}; sign in, or ask an operator for a reset link"
        );
        return Err(Error::forbidden(detail));
    }
    Ok(())
}

impl Session {
    /// A new session, and the write that stores its token. The session works once that write is
    /// committed.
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
        let session = Self {
            token: secret.reveal().to_owned(),
            username: user.value.username.clone(),
            expires,
            is_new: false,
        };
        Ok((session, token.put(store)?))
    }

    pub(crate) async fn create(store: &Store, user: &Stored<User>) -> Result<Self> {
        let (session, write) = Self::prepare(store, user)?;
        store.write(write).await?;
        Ok(session)
    }
}
