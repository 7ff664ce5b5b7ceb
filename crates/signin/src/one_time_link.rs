//! The secret of a one-time link. It lives among the tokens, is purged with its owner's, and is no token.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use series::time::{floor_second, from_second};
use shared::models::{Secret, Token};
use store::{
    Condition, Error, Item, ReadConsistency, Result, Store, Write, number,
    schema::{EXPIRES, Table},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct OneTimeLink<T> {
    pub id: String,
    owner: String,
    pub expires: Timestamp,
    #[serde(rename = "good_for")]
    pub payload: T,
}

impl<T: Serialize + DeserializeOwned> OneTimeLink<T> {
    pub fn new(store: &Store, owner: String, good_for: T, life: SignedDuration) -> (Self, Secret) {
        let secret = Secret::for_link();
        let expires = from_second(floor_second(store.now() + life));
        (
            Self {
                id: secret.id(),
                owner,
                expires,
                payload: good_for,
            },
            secret,
        )
    }

    pub fn put(&self) -> Result<Write> {
        let mut item: Item = serde_dynamo::to_item(self).map_err(Error::storage)?;
        item.insert(EXPIRES.into(), number(self.expires.as_second()));
        Ok(Write::put(Table::Tokens, item))
    }

    pub fn decode(item: &Item, now: Timestamp) -> Option<Self> {
        serde_dynamo::from_item(item.clone())
            .ok()
            .filter(|one_time_link: &Self| now < one_time_link.expires)
    }

    pub async fn by_id(store: &Store, id: &str) -> Result<Option<Self>> {
        let found = store
            .get_many(vec![Token::key(id)], ReadConsistency::Consistent)
            .await?;
        Ok(found
            .values()
            .find_map(|item| Self::decode(item, store.now())))
    }

    /// By the whole link, or by the secret at its end.
    pub async fn find(store: &Store, link: &str) -> Result<Option<Self>> {
        let Some(secret) = link.trim().rsplit('/').next().and_then(Secret::parse) else {
            return Ok(None);
        };
        Self::by_id(store, &secret.id()).await
    }

    pub fn belongs_to(&self, owner: &str) -> bool {
        self.owner == owner
    }

    /// For the transaction that it allows. Of two at once, one fails.
    pub fn consume(&self) -> Write {
        Write::delete(Token::key(&self.id)).when(Condition::Exists("id"))
    }
}
