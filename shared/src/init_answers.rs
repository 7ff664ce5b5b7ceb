//! The answers that `thingstead init` was given about other tools' conventions. Those tools keep writing, so the
//! answers are stored and also applied to later items.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use series::Zone;
use store::{
    Error, Key, Name, ReadConsistency, Result, Store, Write, get_text, schema::Table, text,
};

use crate::models::Role;

/// The attribute that holds the answers as JSON.
const DATA: &str = "data";

/// The stored answers. They are empty if none have been saved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InitAnswers {
    /// The role that each foreign role name means, by that name in lower case. `None` means no access.
    pub roles: BTreeMap<String, Option<Role>>,
    /// For each domain, the time zone of sort keys that have no offset.
    pub key_zones: BTreeMap<Name, Zone>,
}

/// The answers are in the tokens table, which every function may read and no script uses. No token has such an id.
fn key() -> Key {
    Key::new(Table::Tokens, "setup#answers", "")
}

impl InitAnswers {
    pub async fn read(store: &Store, consistency: ReadConsistency) -> Result<Self> {
        let found = store.get_many(vec![key()], consistency).await?;
        let data = found.get(&key()).and_then(|item| get_text(item, DATA));
        data.map_or(Ok(Self::default()), |data| {
            serde_json::from_str(data).map_err(Error::storage)
        })
    }

    pub async fn save(&self, store: &Store) -> Result<()> {
        let mut item = key().to_item();
        let json = serde_json::to_string(self).map_err(Error::storage)?;
        item.insert(DATA.into(), text(json));
        store.write(Write::put(Table::Tokens, item)).await.map(drop)
    }
}
