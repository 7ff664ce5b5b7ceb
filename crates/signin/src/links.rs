//! One-time links that sign a user in, and can set their password.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{
    access::{AnonymousAccess, AuthLookup, Operator, System},
    models::{Issuer, Secret, TokenHolder, User, credentials::session_epoch},
    users::find_user,
};
use store::{Backoff, Error, Result, Store, Stored, Username};

use crate::{
    Session,
    one_time_link::OneTimeLink,
    passwords::{self, HashedPassword, password_attempts},
};

/// Short, since it is printed, and output ends up in logs.
const PRINTED: SignedDuration = SignedDuration::from_mins(15);
const SENT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
struct SignIn {
    username: Username,
    epoch: String,
    /// Of a reset link: the operator who issued it.
    issuer: Option<Issuer>,
}

async fn issue(
    store: &Store,
    username: &Username,
    issuer: Option<Issuer>,
    life: SignedDuration,
) -> Result<(Secret, Timestamp)> {
    let user = find_user(store, username)
        .await?
        .ok_or(Error::NotFound("user"))?;
    let good_for = SignIn {
        username: username.clone(),
        epoch: session_epoch(&user).to_owned(),
        issuer,
    };
    let (one_time_link, secret) =
        OneTimeLink::new(store, TokenHolder::user(&user).owner(), good_for, life);
    store
        .write(one_time_link.put()?)
        .await
        .map(|_| (secret, one_time_link.expires))
}

/// For a user who has lost their password, or never had one. Returns when it expires too.
pub async fn for_reset(operator: &Operator, username: &Username) -> Result<(Secret, Timestamp)> {
    let store = operator.caller().store();
    let issuer = find_user(store, operator.username())
        .await?
        .ok_or(Error::Unauthenticated)?;
    issue(store, username, Some(Issuer::from_user(&issuer)), SENT).await
}

/// The console's address that signs the user in, from its `#` on. It lasts 15 minutes.
pub async fn for_terminal(system: &System, username: &Username) -> Result<String> {
    Ok(format!(
        "#/signin/{}",
        issue(system.store(), username, None, PRINTED)
            .await?
            .0
            .reveal()
    ))
}

/// `None` if the link is unknown, used or expired, or its issuer is no longer an operator.
pub async fn sign_in(
    anonymous: &AnonymousAccess,
    link: &str,
    password: Option<&str>,
) -> Result<Option<Session>> {
    let store = anonymous.store();
    let mut backoff = Backoff::default();
    while let Some(one_time_link) = OneTimeLink::<SignIn>::find(store, link).await? {
        let is_meant = |user: &Stored<User>| {
            one_time_link.belongs_to(&TokenHolder::user(user).owner())
                && session_epoch(user) == one_time_link.payload.epoch
        };
        let Some(mut user) = find_user(store, &one_time_link.payload.username)
            .await?
            .filter(is_meant)
        else {
            break;
        };
        let issuer = one_time_link.payload.issuer.as_ref();
        if let Some(issuer) = issuer
            && !issuer
                .is_still_operator(&mut AuthLookup::consistent(store))
                .await?
        {
            break;
        }
        let mut writes = vec![one_time_link.consume()];
        if let Some(password) = password {
            let is_reset = issuer.is_some() || passwords::has_password(&user);
            let (new, change) = passwords::replace(
                store,
                &user,
                &HashedPassword::new(password).await?,
                is_reset,
            )
            .await?;
            writes.extend(change);
            writes.push(password_attempts(&user.value.username).reset_write());
            user = new;
        }
        let (session, write) = Session::prepare(store, &user)?;
        if store.commit([writes, vec![write]].concat()).await? {
            return Ok(Some(session));
        }
        backoff.wait().await?;
    }
    Ok(None)
}
