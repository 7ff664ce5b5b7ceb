//! Ties a person at an OIDC provider to a user, by issuer and subject. An email address can be anyone's.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Session;
use crate::{
    Error, Result, Store, Stored, Username,
    access::{Account, Visitor},
    entity,
    schema::Table,
    store::{Condition, Freshness, Key, Query, SortKeys, Write, text},
    tokens::{self, Holder},
    users::{self, User},
};

const PREFIX: &str = "oidc#";

/// Whoever makes one must have checked the provider's signature.
pub struct Person {
    pub issuer: String,
    pub subject: String,
}

#[derive(Serialize, Deserialize)]
struct Tie {
    id: String,
    owner: String,
    username: Username,
}

impl Person {
    fn key(&self) -> Key {
        tokens::key(&format!("{PREFIX}{}", hex::encode(Sha256::digest(format!("{}\n{}", self.issuer, self.subject)))))
    }

    /// Fails its condition if the person is another user's.
    pub(crate) fn tie_to(&self, user: &Stored<User>) -> Result<Write> {
        let tie =
            Tie { id: self.key().partition, owner: Holder::user(user).owner(), username: user.value.username.clone() };
        let is_free = Condition::Any(vec![Condition::Missing("id"), Condition::Equals("owner", text(&tie.owner))]);
        Ok(Write::put(Table::Tokens, serde_dynamo::to_item(tie).map_err(Error::storage)?).when(is_free))
    }

    /// It also removes a tie that a deleted user has left, which would be in the way.
    async fn user(&self, store: &Store) -> Result<Option<Stored<User>>> {
        let item = store.get_many(vec![self.key()], Freshness::Consistent).await?.into_values().next();
        let Some(tie) = item.and_then(|item| serde_dynamo::from_item::<_, Tie>((*item).clone()).ok()) else {
            return Ok(None);
        };
        let user = entity::find::<User>(store, &users::key(&tie.username)).await?;
        let user = user.filter(|user| user.is_live() && Holder::user(user).owner() == tie.owner);
        if user.is_none() {
            store.write(Write::delete(self.key()).when(Condition::Equals("owner", text(&tie.owner)))).await?;
        }
        Ok(user)
    }
}

/// `None` if the person is nobody here.
pub async fn sign_in(visitor: &Visitor, person: &Person) -> Result<Option<Session>> {
    let Some(user) = person.user(&visitor.store).await? else { return Ok(None) };
    Session::begin(&visitor.store, &user).await.map(Some)
}

/// From now on the person signs in as that user.
pub async fn tie(account: &Account, person: &Person) -> Result<()> {
    let (store, user) = (&account.caller.store, users::get(account).await?);
    person.user(store).await?;
    let taken = || Error::Conflict { code: "exists", detail: "this identity signs in as another user".into() };
    store.write(person.tie_to(&user)?).await?.then_some(()).ok_or_else(taken)
}

/// From now on nobody signs in as that user through the provider.
pub async fn untie(account: &Account) -> Result<()> {
    let (store, owner) = (&account.caller.store, Holder::user(&users::get(account).await?).owner());
    let ties =
        store.query_all(Query { sort: SortKeys::Prefix(PREFIX.into()), ..Query::index(Table::Tokens, &owner) }).await?;
    let delete = |tie| Write::delete(Key::of(Table::Tokens, tie)).when(Condition::Equals("owner", text(&owner)));
    store.write_each(ties.iter().map(delete).collect()).await
}
