//! Preparing an installation: its tables, what other tools put into them, and its first operator.

mod adopt;
mod earlier_keys;
mod foreign_keys;
pub mod operator;
mod retentions;
mod review;
mod survey;
mod tables;

use std::time::Duration;

use shared::{
    access::System,
    domains,
    models::{Domain, Secret, TokenHolder, User},
    users,
};
use signin::tokens::{NewToken, TokenManager};
use store::{CACHE_TTL, Error, Result, Stored, Username, entity, schema::Table};

pub use self::{
    earlier_keys::{StoredKeys, adopt_earlier_keys, has_unchecked_keys},
    review::{AttributeReview, UnconfirmedAttribute},
    survey::{PartitionMove, TableScan},
    tables::{Addition, STACK_TAG, TableChange, TablePlan, create_missing_tables, stream_arn},
};

/// Waits out throttling, for a quarter of an hour at most: a 5/5 table takes a minute to earn one page.
async fn retry_while_unavailable<T, F: Future<Output = Result<T>>>(
    call: impl Fn() -> F,
) -> Result<T> {
    for _ in 0..90 {
        match call().await {
            Err(Error::Unavailable(_)) => tokio::time::sleep(Duration::from_secs(5)).await,
            result => return result,
        }
    }
    call().await
}

/// Waits until no running server or function holds an item in its cache that was changed before this call.
pub async fn wait_for_caches() {
    tokio::time::sleep(CACHE_TTL.unsigned_abs()).await;
}

/// What [`issue_operator_token`] would change, besides issuing a token.
pub async fn describe_operator_change(
    system: &System,
    plan: &TablePlan,
    username: &Username,
) -> Result<Option<String>> {
    let key = User::key(username);
    let user = if plan.creates(Table::Users) {
        None
    } else {
        retry_while_unavailable(|| entity::find::<User>(system.store(), &key)).await?
    };
    Ok(match user {
        None => Some(format!("create the operator `{username}`")),
        Some(user) => {
            (!user.value.operator).then(|| format!("make the user `{username}` an operator"))
        }
    })
}

/// Makes sure that `username` is an operator, and issues a token for them.
pub async fn issue_operator_token(
    system: &System,
    username: &Username,
    token_name: &str,
) -> Result<String> {
    let store = system.store();
    let key = User::key(username);
    let user = match entity::find::<User>(store, &key).await? {
        None => {
            users::insert(
                store,
                User {
                    operator: true,
                    ..User::new(username.clone())
                },
            )
            .await?
        }
        Some(user) if !user.is_live() => return Err(user.conflict_error(username)),
        Some(user) if user.value.operator => user,
        Some(_) => {
            entity::update(
                store,
                &key,
                |old: &Stored<User>| {
                    Ok(User {
                        operator: true,
                        ..old.value.clone()
                    })
                },
                |_, _| Ok(Vec::new()),
            )
            .await?
        }
    };
    let ring = TokenManager::new(store, TokenHolder::user(&user), Secret::for_user());
    Ok(ring
        .issue(NewToken {
            name: Some(token_name.to_owned()),
            expires_in: None,
        })
        .await?
        .token)
}

/// Adds whichever are missing of a user who is no operator, a given token for them, and domains that they administer.
pub async fn create_demo_user(
    system: &System,
    username: &Username,
    token: &str,
    domains: Vec<Domain>,
) -> Result<()> {
    fn unless_there<T>(result: Result<T>) -> Result<()> {
        match result {
            Err(Error::Conflict { .. }) => Ok(()),
            other => other.map(drop),
        }
    }
    let store = system.store();
    unless_there(users::insert(store, User::new(username.clone())).await)?;
    let user = entity::load(store, &User::key(username)).await?;
    let secret = Secret::parse(token).ok_or(Error::Unauthenticated)?;
    unless_there(
        TokenManager::new(store, TokenHolder::user(&user), secret)
            .issue(NewToken::default())
            .await,
    )?;
    for domain in domains {
        unless_there(domains::insert(store, domain, username, username).await)?;
    }
    Ok(())
}
