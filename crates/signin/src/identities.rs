//! Links an identity at an OIDC provider to a user.
//!
//! An identity is an issuer and a subject. The email address is not used, because anyone can claim
//! any address.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shared::{
    access::{AnonymousAccess, UserAccess},
    id_records,
    models::{Token, TokenHolder, User},
    users::{self, find_user, load_account},
};
use store::{
    Condition, Error, Item, Key, ReadConsistency, Result, Store, Stored, Username, Write, get_text,
    schema::Table, text,
};

use crate::{Session, session::refuse_expiring_token};

const ID_PREFIX: &str = "oidc#";

/// A person at an OIDC provider. Create this value only from an ID token that has been verified.
pub struct OidcIdentity {
    pub issuer: String,
    pub subject: String,
}

/// The item in the tokens table that maps an identity to a user.
#[derive(Serialize, Deserialize)]
struct OidcLink {
    id: String,
    owner: String,
    username: Username,
}

pub(crate) fn is_oidc_link(item: &Item) -> bool {
    get_text(item, "id").is_some_and(|id| id.starts_with(ID_PREFIX))
}

impl OidcIdentity {
    fn key(&self) -> Key {
        let hash = Sha256::digest(format!("{}\n{}", self.issuer, self.subject));
        Token::key(&format!("{ID_PREFIX}{}", hex::encode(hash)))
    }

    /// The write that links this identity to the user. Its condition fails if the identity is
    /// linked to another user.
    pub(crate) fn link_write(&self, user: &Stored<User>) -> Result<Write> {
        let link = OidcLink {
            id: self.key().partition,
            owner: TokenHolder::user(user).owner(),
            username: user.value.username.clone(),
        };
        let is_free_or_own = Condition::Any(vec![
            Condition::Missing("id"),
            Condition::Equals("owner", text(&link.owner)),
        ]);
        let item = serde_dynamo::to_item(link).map_err(Error::storage)?;
        Ok(Write::put(Table::Tokens, item).when(is_free_or_own))
    }

    /// The user whom this identity is linked to.
    ///
    /// A link to a deleted user is removed, because it would block linking the identity again.
    pub(crate) async fn linked_user(&self, store: &Store) -> Result<Option<Stored<User>>> {
        let item = store
            .get_many(vec![self.key()], ReadConsistency::Consistent)
            .await?
            .into_values()
            .next();
        let Some(link) =
            item.and_then(|item| serde_dynamo::from_item::<_, OidcLink>((*item).clone()).ok())
        else {
            return Ok(None);
        };
        // `owner` is the user's key, followed by `#` and the user's id if the user has an id.
        let user_id = link.owner.splitn(3, '#').nth(2).unwrap_or_default();
        if let Some(user) = find_user(store, &link.username).await?
            && id_records::has_id(store, &user.key(), user.id(), user_id).await?
        {
            return Ok(Some(user));
        }
        let is_unchanged = Condition::Equals("owner", text(&link.owner));
        store
            .write(Write::delete(self.key()).when(is_unchanged))
            .await?;
        Ok(None)
    }
}

/// Creates a session, or returns `None` if the identity is not linked to a user.
pub async fn sign_in(
    anonymous: &AnonymousAccess,
    identity: &OidcIdentity,
) -> Result<Option<Session>> {
    let Some(user) = identity.linked_user(anonymous.store()).await? else {
        return Ok(None);
    };
    Session::create(anonymous.store(), &user).await.map(Some)
}

/// Lets the identity sign in as the account's user.
pub async fn link(account: &UserAccess, identity: &OidcIdentity) -> Result<()> {
    refuse_expiring_token(account, "connect an identity to its user")?;
    let store = account.caller().store();
    let user = load_account(account).await?;
    let linked_user = identity.linked_user(store).await?;
    if linked_user.is_some_and(|linked| linked.key() == user.key()) {
        return Ok(());
    }
    if !store.write(identity.link_write(&user)?).await? {
        return Err(Error::Conflict {
            code: "exists",
            detail: "this identity signs in as another user".into(),
        });
    }
    Ok(())
}

/// Removes the links of all identities to the account's user.
pub async fn unlink(account: &UserAccess) -> Result<()> {
    let store = account.caller().store();
    let user = users::get(account).await?;
    for owner in id_records::token_owners(store, &user).await? {
        id_records::delete_owned(store, &owner, is_oidc_link).await?;
    }
    Ok(())
}
