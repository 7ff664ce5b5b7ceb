//! Ties a person at an OIDC provider to a user, by issuer and subject. An email address can be anyone's.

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

const PREFIX: &str = "oidc#";

/// Whoever makes one must have checked the provider's signature.
pub struct OidcIdentity {
    pub issuer: String,
    pub subject: String,
}

#[derive(Serialize, Deserialize)]
struct OidcLink {
    id: String,
    owner: String,
    username: Username,
}

pub(super) fn is_oidc_link(item: &Item) -> bool {
    get_text(item, "id").is_some_and(|id| id.starts_with(PREFIX))
}

impl OidcIdentity {
    fn key(&self) -> Key {
        Token::key(&format!(
            "{PREFIX}{}",
            hex::encode(Sha256::digest(format!("{}\n{}", self.issuer, self.subject)))
        ))
    }

    /// Fails its condition if the person is another user's.
    pub(crate) fn link_write(&self, user: &Stored<User>) -> Result<Write> {
        let tie = OidcLink {
            id: self.key().partition,
            owner: TokenHolder::user(user).owner(),
            username: user.value.username.clone(),
        };
        let is_free = Condition::Any(vec![
            Condition::Missing("id"),
            Condition::Equals("owner", text(&tie.owner)),
        ]);
        Ok(Write::put(
            Table::Tokens,
            serde_dynamo::to_item(tie).map_err(Error::storage)?,
        )
        .when(is_free))
    }

    /// It also removes a tie that a deleted user has left, which would be in the way.
    pub(crate) async fn linked_user(&self, store: &Store) -> Result<Option<Stored<User>>> {
        let item = store
            .get_many(vec![self.key()], ReadConsistency::Consistent)
            .await?
            .into_values()
            .next();
        let Some(tie) =
            item.and_then(|item| serde_dynamo::from_item::<_, OidcLink>((*item).clone()).ok())
        else {
            return Ok(None);
        };
        // An owner is the user's key, followed by their id if they had one.
        let user_id = tie.owner.splitn(3, '#').nth(2).unwrap_or_default();
        if let Some(user) = find_user(store, &tie.username).await?
            && id_records::has_id(store, &user.key(), user.id(), user_id).await?
        {
            return Ok(Some(user));
        }
        store
            .write(Write::delete(self.key()).when(Condition::Equals("owner", text(&tie.owner))))
            .await?;
        Ok(None)
    }
}

/// `None` if the person is nobody here.
pub async fn sign_in(
    anonymous: &AnonymousAccess,
    person: &OidcIdentity,
) -> Result<Option<Session>> {
    let Some(user) = person.linked_user(anonymous.store()).await? else {
        return Ok(None);
    };
    Session::create(anonymous.store(), &user).await.map(Some)
}

/// From now on the person signs in as that user.
pub async fn link(account: &UserAccess, person: &OidcIdentity) -> Result<()> {
    refuse_expiring_token(account, "connect an identity to its user")?;
    let store = account.caller().store();
    let user = load_account(account).await?;
    if person
        .linked_user(store)
        .await?
        .is_some_and(|tied| tied.key() == user.key())
    {
        return Ok(());
    }
    let taken = || Error::Conflict {
        code: "exists",
        detail: "this identity signs in as another user".into(),
    };
    store
        .write(person.link_write(&user)?)
        .await?
        .then_some(())
        .ok_or_else(taken)
}

/// From now on nobody signs in as that user through the provider.
pub async fn unlink(account: &UserAccess) -> Result<()> {
    let store = account.caller().store();
    for owner in id_records::token_owners(store, &users::get(account).await?).await? {
        id_records::delete_owned(store, &owner, is_oidc_link).await?;
    }
    Ok(())
}
