//! Preparing an installation: its tables and its first operator.

mod tables;

pub use self::tables::create_missing_tables;
use crate::{
    Error, Result, Stored, Username,
    access::System,
    domains::{self, Domain},
    entity,
    tokens::{Holder, NewToken, Ring, Secret},
    users::{self, User},
};

/// Makes sure that `username` is an operator, and issues a token for them.
pub async fn operator_token(system: &System, username: &Username, token_name: &str) -> Result<String> {
    let (store, key) = (&system.store, users::key(username));
    let user = match entity::find::<User>(store, &key).await? {
        None => users::insert(store, User { operator: true, ..User::named(username.clone()) }).await?,
        Some(user) if !user.is_live() => return Err(user.in_the_way(username)),
        Some(user) if user.value.operator => user,
        Some(_) => {
            entity::update(store, &key, |old: &Stored<User>| Ok(User { operator: true, ..old.value.clone() })).await?
        }
    };
    let ring = Ring { store: store.clone(), holder: Holder::user(&user), secret: Secret::for_user() };
    Ok(ring.issue(NewToken { name: Some(token_name.to_owned()), expires_in: None }).await?.token)
}

/// Adds whichever are missing of a user who is no operator, a given token for them, and domains that they administer.
pub async fn guest(system: &System, username: &Username, token: &str, domains: Vec<Domain>) -> Result<()> {
    fn unless_there<T>(result: Result<T>) -> Result<()> {
        match result {
            Err(Error::Conflict { .. }) => Ok(()),
            other => other.map(drop),
        }
    }
    let store = &system.store;
    unless_there(users::insert(store, User::named(username.clone())).await)?;
    let user = entity::load(store, &users::key(username)).await?;
    let secret = Secret::parse(token).ok_or(Error::Unauthenticated)?;
    unless_there(Ring { store: store.clone(), holder: Holder::user(&user), secret }.issue(NewToken::default()).await)?;
    for domain in domains {
        unless_there(domains::insert(store, domain, username).await)?;
    }
    Ok(())
}
