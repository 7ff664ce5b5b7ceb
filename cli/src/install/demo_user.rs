//! The user, token and domains of `serve --demo`.

use shared::{
    access::System,
    domains,
    models::{Domain, Secret, TokenHolder, User},
    users,
};
use signin::tokens::{NewToken, TokenManager};
use store::{Error, Result, Username, entity};

/// Creates an ordinary user with the given token, and domains with that user as admin. Whatever
/// already exists is left unchanged.
pub async fn create_demo_user(
    system: &System,
    username: &Username,
    token: &str,
    domains: Vec<Domain>,
) -> Result<()> {
    fn ignore_conflict<T>(result: Result<T>) -> Result<()> {
        match result {
            Err(Error::Conflict { .. }) => Ok(()),
            other => other.map(drop),
        }
    }
    let store = system.store();
    ignore_conflict(users::insert(store, User::new(username.clone())).await)?;
    let user = entity::load(store, &User::key(username)).await?;
    let secret = Secret::parse(token).ok_or(Error::Unauthenticated)?;
    ignore_conflict(
        TokenManager::new(store, TokenHolder::user(&user), secret)
            .issue(NewToken::default())
            .await,
    )?;
    for domain in domains {
        ignore_conflict(domains::insert(store, domain, username, username).await)?;
    }
    Ok(())
}
