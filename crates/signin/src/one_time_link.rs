//! The stored half of a one-time link.
//!
//! A link is stored in the tokens table and deleted with its owner. It cannot authenticate a
//! request.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use series::time::{floor_second, from_second};
use shared::models::{Secret, Token};
use store::{
    Condition, Error, Item, ReadConsistency, Result, Store, Write, number,
    schema::{EXPIRES, Table},
};

/// A link that can be used once. The payload says what the link allows.
#[derive(Serialize, Deserialize)]
pub(crate) struct OneTimeLink<T> {
    /// Derived from the link's secret. The secret itself is not stored.
    pub id: String,
    /// The user or domain that the link belongs to, in the same form as a token's owner.
    owner: String,
    pub expires: Timestamp,
    #[serde(rename = "good_for")]
    pub payload: T,
}

impl<T: Serialize + DeserializeOwned> OneTimeLink<T> {
    /// Returns the link to store, and the secret to give to the person who will use the link.
    pub fn new(
        store: &Store,
        owner: String,
        payload: T,
        lifetime: SignedDuration,
    ) -> (Self, Secret) {
        let secret = Secret::for_link();
        let link = Self {
            id: secret.id(),
            owner,
            expires: from_second(floor_second(store.now() + lifetime)),
            payload,
        };
        (link, secret)
    }

    pub fn put(&self) -> Result<Write> {
        let mut item: Item = serde_dynamo::to_item(self).map_err(Error::storage)?;
        item.insert(EXPIRES.into(), number(self.expires.as_second()));
        Ok(Write::put(Table::Tokens, item))
    }

    /// Returns `None` if the link has expired, or if the item is not a link of this kind.
    pub fn decode(item: &Item, now: Timestamp) -> Option<Self> {
        serde_dynamo::from_item(item.clone())
            .ok()
            .filter(|link: &Self| now < link.expires)
    }

    pub async fn by_id(store: &Store, id: &str) -> Result<Option<Self>> {
        let found = store
            .get_many(vec![Token::key(id)], ReadConsistency::Consistent)
            .await?;
        Ok(found
            .values()
            .find_map(|item| Self::decode(item, store.now())))
    }

    /// Finds a link by its whole URL, or by the secret at the end of the URL.
    pub async fn find(store: &Store, link: &str) -> Result<Option<Self>> {
        let Some(secret) = link.trim().rsplit('/').next().and_then(Secret::parse) else {
            return Ok(None);
        };
        Self::by_id(store, &secret.id()).await
    }

    pub fn belongs_to(&self, owner: &str) -> bool {
        self.owner == owner
    }

    /// The write that uses the link up. Commit it together with the change that the link allows,
    /// so that only one of two concurrent uses succeeds.
    pub fn consume(&self) -> Write {
        Write::delete(Token::key(&self.id)).when(Condition::Exists("id"))
    }
}
