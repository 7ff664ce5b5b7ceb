//! One-time links that sign a user in, and can set their password.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Session, epoch,
    passwords::{Hashed, guesses_at},
};
use crate::{
    Result, Store, Stored, Username,
    access::{Operator, System, Visitor},
    entity,
    store::Backoff,
    tokens::{Holder, Secret, Voucher},
    users::{self, User},
};

/// Short, since it is printed, and output ends up in logs.
const PRINTED: SignedDuration = SignedDuration::from_mins(15);
const SENT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
struct SignIn {
    username: Username,
    epoch: String,
}

async fn issue(store: &Store, username: &Username, life: SignedDuration) -> Result<(Secret, Timestamp)> {
    let user = entity::load::<User>(store, &users::key(username)).await?;
    let good_for = SignIn { username: username.clone(), epoch: epoch(&user).to_owned() };
    let (voucher, secret) = Voucher::new(store, Holder::user(&user).owner(), good_for, life);
    store.write(voucher.put()?).await.map(|_| (secret, voucher.expires))
}

/// For a user who has lost their password, or never had one. Returns when it expires too.
pub async fn for_reset(operator: &Operator, username: &Username) -> Result<(Secret, Timestamp)> {
    issue(&operator.caller.store, username, SENT).await
}

/// The console's address that signs the user in, from its `#` on. It lasts 15 minutes.
pub async fn for_terminal(system: &System, username: &Username) -> Result<String> {
    Ok(format!("#/signin/{}", issue(&system.store, username, PRINTED).await?.0.reveal()))
}

/// `None` if the link is unknown, used or expired.
pub async fn sign_in(visitor: &Visitor, link: &str, password: Option<&str>) -> Result<Option<Session>> {
    let (store, mut backoff) = (&visitor.store, Backoff::default());
    while let Some(voucher) = Voucher::<SignIn>::find(store, link).await? {
        let is_meant = |user: &Stored<User>| {
            user.is_live() && voucher.is_of(&Holder::user(user).owner()) && epoch(user) == voucher.good_for.epoch
        };
        let Some(mut user) = entity::find(store, &users::key(&voucher.good_for.username)).await?.filter(is_meant)
        else {
            break;
        };
        let mut writes = vec![voucher.spend()];
        if let Some(password) = password {
            let new = Hashed::new(password).await?.given_to(&user);
            writes.extend([new.put_over(Some(&user)), guesses_at(&user.value.username).forget()]);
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
