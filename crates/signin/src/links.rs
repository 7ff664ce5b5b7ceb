//! One-time links that sign a user in and can set the user's password.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{
    access::{AnonymousAccess, AuthLookup, Operator, System},
    models::{Issuer, Secret, TokenHolder, User, credentials::session_epoch},
    users::find_user,
};
use store::{Attempt, Error, Result, Store, Stored, Username, retry_on_conflict};

use crate::{
    Session,
    one_time_link::OneTimeLink,
    passwords::{self, HashedPassword, password_attempts},
};

/// Short, because the link is printed, and a terminal's output can end up in logs.
const TERMINAL_LINK_LIFETIME: SignedDuration = SignedDuration::from_mins(15);
const RESET_LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// The stored payload of a sign-in or reset link.
#[derive(Serialize, Deserialize)]
struct SignIn {
    username: Username,
    /// The user's session epoch when the link was issued. A new password changes the epoch, and so
    /// invalidates the link.
    epoch: String,
    /// For a reset link: the operator who issued the link.
    issuer: Option<Issuer>,
}

/// A link that has just been stored.
pub struct IssuedLink {
    pub secret: Secret,
    pub expires: Timestamp,
}

/// Issues a link for a user who has lost their password or has never had a password.
pub async fn for_reset(operator: &Operator, username: &Username) -> Result<IssuedLink> {
    let store = operator.caller().store();
    let operator = find_user(store, operator.username())
        .await?
        .ok_or(Error::Unauthenticated)?;
    let issuer = Issuer::from_user(&operator);
    issue(store, username, Some(issuer), RESET_LINK_LIFETIME).await
}

/// Issues a sign-in link to print in a terminal. Returns the fragment to append to the console's
/// URL, starting with `#`.
pub async fn for_terminal(system: &System, username: &Username) -> Result<String> {
    let link = issue(system.store(), username, None, TERMINAL_LINK_LIFETIME).await?;
    Ok(format!("#/signin/{}", link.secret.reveal()))
}

async fn issue(
    store: &Store,
    username: &Username,
    issuer: Option<Issuer>,
    lifetime: SignedDuration,
) -> Result<IssuedLink> {
    let user = find_user(store, username)
        .await?
        .ok_or(Error::NotFound("user"))?;
    let payload = SignIn {
        username: username.clone(),
        epoch: session_epoch(&user).to_owned(),
        issuer,
    };
    let owner = TokenHolder::user(&user).owner();
    let (link, secret) = OneTimeLink::new(store, owner, payload, lifetime);
    store.write(link.put()?).await?;
    Ok(IssuedLink {
        secret,
        expires: link.expires,
    })
}

/// Uses the link to create a session, and sets `new_password` if it is given.
///
/// Returns `None` if the link is unknown, used or expired, or if its issuer is no longer an
/// operator.
pub async fn sign_in(
    anonymous: &AnonymousAccess,
    link: &str,
    new_password: Option<&str>,
) -> Result<Option<Session>> {
    retry_on_conflict(|| try_sign_in(anonymous.store(), link, new_password)).await
}

async fn try_sign_in(
    store: &Store,
    link: &str,
    new_password: Option<&str>,
) -> Result<Attempt<Option<Session>>> {
    let Some(link) = OneTimeLink::<SignIn>::find(store, link).await? else {
        return Ok(Attempt::Done(None));
    };
    let Some(mut user) = user_if_valid(store, &link).await? else {
        return Ok(Attempt::Done(None));
    };

    let mut writes = vec![link.consume()];
    if let Some(password) = new_password {
        let is_reset = link.payload.issuer.is_some() || passwords::has_password(&user);
        let hashed = HashedPassword::new(password).await?;
        let (updated, password_writes) =
            passwords::replace(store, &user, &hashed, is_reset).await?;
        writes.extend(password_writes);
        writes.push(password_attempts(&user.value.username).reset_write());
        user = updated;
    }
    let (session, session_write) = Session::prepare(store, &user)?;
    writes.push(session_write);
    Ok(Attempt::done_if(store.commit(writes).await?, Some(session)))
}

/// The user whom the link signs in, or `None` if the link is no longer valid.
async fn user_if_valid(store: &Store, link: &OneTimeLink<SignIn>) -> Result<Option<Stored<User>>> {
    let Some(user) = find_user(store, &link.payload.username).await? else {
        return Ok(None);
    };
    // The name may have passed to a new user since the link was issued.
    let is_same_user = link.belongs_to(&TokenHolder::user(&user).owner());
    if !is_same_user || session_epoch(&user) != link.payload.epoch {
        return Ok(None);
    }
    if let Some(issuer) = &link.payload.issuer {
        let mut lookup = AuthLookup::consistent(store);
        if !issuer.is_still_operator(&mut lookup).await? {
            return Ok(None);
        }
    }
    Ok(Some(user))
}
