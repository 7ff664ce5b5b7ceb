//! One-time links that sign a user in, and can set their password.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{
    access::{Lookup, Operator, System, Visitor},
    models::{Holder, Issuer, Secret, User, credentials::epoch},
    users::find_user,
};
use store::{Backoff, Error, Result, Store, Stored, Username};

use crate::{
    Session,
    passwords::{self, Hashed, guesses_at},
    voucher::Voucher,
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
    let user = find_user(store, username).await?.ok_or(Error::NotFound("user"))?;
    let good_for = SignIn { username: username.clone(), epoch: epoch(&user).to_owned(), issuer };
    let (voucher, secret) = Voucher::new(store, Holder::user(&user).owner(), good_for, life);
    store.write(voucher.put()?).await.map(|_| (secret, voucher.expires))
}

/// For a user who has lost their password, or never had one. Returns when it expires too.
pub async fn for_reset(operator: &Operator, username: &Username) -> Result<(Secret, Timestamp)> {
    let store = operator.caller().store();
    let issuer = find_user(store, operator.username()).await?.ok_or(Error::Unauthenticated)?;
    issue(store, username, Some(Issuer::user(&issuer)), SENT).await
}

/// The console's address that signs the user in, from its `#` on. It lasts 15 minutes.
pub async fn for_terminal(system: &System, username: &Username) -> Result<String> {
    Ok(format!("#/signin/{}", issue(system.store(), username, None, PRINTED).await?.0.reveal()))
}

/// `None` if the link is unknown, used or expired, or its issuer is no longer an operator.
pub async fn sign_in(visitor: &Visitor, link: &str, password: Option<&str>) -> Result<Option<Session>> {
    let (store, mut backoff) = (visitor.store(), Backoff::default());
    while let Some(voucher) = Voucher::<SignIn>::find(store, link).await? {
        let is_meant =
            |user: &Stored<User>| voucher.is_of(&Holder::user(user).owner()) && epoch(user) == voucher.good_for.epoch;
        let Some(mut user) = find_user(store, &voucher.good_for.username).await?.filter(is_meant) else { break };
        let issuer = voucher.good_for.issuer.as_ref();
        if let Some(issuer) = issuer
            && !issuer.is_still_operator(&mut Lookup::consistent(store)).await?
        {
            break;
        }
        let mut writes = vec![voucher.spend()];
        if let Some(password) = password {
            let is_reset = issuer.is_some() || passwords::has_password(&user);
            let (new, change) = passwords::replace(store, &user, &Hashed::new(password).await?, is_reset).await?;
            writes.extend(change);
            writes.push(guesses_at(&user.value.username).forget());
            user = new;
        }
        let (session, write) = Session::of(store, &user)?;
        if store.commit([writes, vec![write]].concat()).await? {
            return Ok(Some(session));
        }
        backoff.wait().await?;
    }
    Ok(None)
}
