//! Whom `serve` and `init` give an operator's token, and renewing the token in a data folder.
//!
//! Only a user who is named on the command line is ever promoted. Anybody who joins by invitation
//! can call themselves `admin`.

use shared::{
    access::System,
    models::{Secret, TokenHolder, User},
    users,
};
use signin::tokens::{NewToken, TokenManager};
use store::{
    Error, Key, Name, PageRequest, Result, Store, Stored, Username, Write, entity, get_text,
    schema::Table, text,
};

use super::{tables::TablePlan, wait::retry_while_unavailable};

const DEFAULT_NAME: &str = "admin";
const TOKEN_NAME: &str = "admin-token";
/// The item of the tokens table that says whose token the data folder has.
const HOLDER_ID: &str = "serve#admin-token";
const HOLDER: &str = "held_by";

pub enum TokenRenewal {
    Issued {
        username: Username,
        token: String,
    },
    /// The token would have gone to this user, who is no operator.
    NoOperator(Username),
}

pub fn default_name() -> Result<Username> {
    DEFAULT_NAME.parse().map_err(Error::storage)
}

/// Whether a user of that name exists who is no operator, or is being deleted.
pub async fn is_ordinary_user(system: &System, username: &Username) -> Result<bool> {
    let user = entity::find::<User>(system.store(), &User::key(username)).await?;
    Ok(user.is_some_and(|user| !user.value.operator || !user.is_live()))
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
            let operator = User {
                operator: true,
                ..User::new(username.clone())
            };
            users::insert(store, operator).await?
        }
        Some(user) if !user.is_live() => return Err(user.conflict_error(username)),
        Some(user) if user.value.operator => user,
        Some(_) => {
            let promote = |old: &Stored<User>| {
                Ok(User {
                    operator: true,
                    ..old.value.clone()
                })
            };
            entity::update(store, &key, promote, |_, _| Ok(Vec::new())).await?
        }
    };
    let ring = TokenManager::new(store, TokenHolder::user(&user), Secret::for_user());
    let new_token = NewToken {
        name: Some(token_name.to_owned()),
        expires_in: None,
    };
    Ok(ring.issue(new_token).await?.token)
}

/// Revokes the data folder's token, and issues one to the `named` user or else to the last holder.
pub async fn renew_local_token(system: &System, named: Option<&Username>) -> Result<TokenRenewal> {
    let store = system.store();
    let key = Key::new(Table::Tokens, HOLDER_ID, "");
    let recorded = store.get(&key).await?;
    let recorded = recorded
        .as_ref()
        .and_then(|item| get_text(item, HOLDER)?.parse().ok());
    let previous: Username = recorded.map_or_else(default_name, Ok)?;
    if let Some(user) = entity::find::<User>(store, &User::key(&previous)).await? {
        revoke_local_tokens(store, &user).await?;
    }
    if named.is_none() && is_ordinary_user(system, &previous).await? {
        return Ok(TokenRenewal::NoOperator(previous));
    }
    let username = named.cloned().unwrap_or(previous);
    let mut record = key.to_item();
    record.insert(HOLDER.into(), text(&username));
    store.write(Write::put(Table::Tokens, record)).await?;
    let token = issue_operator_token(system, &username, TOKEN_NAME).await?;
    Ok(TokenRenewal::Issued { username, token })
}

async fn revoke_local_tokens(store: &Store, user: &Stored<User>) -> Result<()> {
    let ring = TokenManager::new(store, TokenHolder::user(user), Secret::for_user());
    let mut request = PageRequest {
        limit: 1_000,
        after: None,
    };
    loop {
        let page = ring.list(&request).await?;
        for token in page
            .items
            .iter()
            .filter(|token| token.item.name.as_deref() == Some(TOKEN_NAME))
        {
            let id: Name = token.item.id.parse().map_err(Error::storage)?;
            ring.revoke(&id).await?;
        }
        request.after = page.next;
        if request.after.is_none() {
            return Ok(());
        }
    }
}
