//! Creates the operator for `serve` and `init`, and issues the operator's tokens.
//!
//! An existing user is never promoted only for being called `admin`, because anybody who joins by
//! invitation can choose that name.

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
/// The id of the item in the tokens table that records which user owns the data folder's token.
const HOLDER_ID: &str = "serve#admin-token";
const HOLDER: &str = "held_by";

/// The result of [`renew_local_token`].
pub enum TokenRenewal {
    Issued {
        username: Username,
        token: String,
    },
    /// No token was issued, because this user would have received it and is not an operator.
    NoOperator(Username),
}

/// The operator's username if none is given on the command line.
pub fn default_name() -> Result<Username> {
    DEFAULT_NAME.parse().map_err(Error::storage)
}

/// Whether the user exists and either is not an operator or is being deleted.
pub async fn is_ordinary_user(system: &System, username: &Username) -> Result<bool> {
    let user = entity::find::<User>(system.store(), &User::key(username)).await?;
    Ok(user.is_some_and(|user| !user.value.operator || !user.is_live()))
}

/// Describes how [`issue_operator_token`] would change the user. `None` if the user is already an
/// operator.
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
    let tokens = TokenManager::new(store, TokenHolder::user(&user), Secret::for_user());
    let new_token = NewToken {
        name: Some(token_name.to_owned()),
        expires_in: None,
    };
    Ok(tokens.issue(new_token).await?.token)
}

/// Revokes the data folder's token. Issues a new token to the `named` user, or by default to the
/// old token's owner.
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
    let tokens = TokenManager::new(store, TokenHolder::user(user), Secret::for_user());
    let mut request = PageRequest {
        limit: 1_000,
        after: None,
    };
    loop {
        let page = tokens.list(&request).await?;
        for token in page
            .items
            .iter()
            .filter(|token| token.item.name.as_deref() == Some(TOKEN_NAME))
        {
            let id: Name = token.item.id.parse().map_err(Error::storage)?;
            tokens.revoke(&id).await?;
        }
        request.after = page.next;
        if request.after.is_none() {
            return Ok(());
        }
    }
}
