//! What `thingstead init` was told about other tools' conventions. Their scripts go on writing, so
//! the answers are kept and applied to later items too.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use series::Zone;
use store::{
    Error, Key, Name, ReadConsistency, Result, Store, Write, get_text, schema::Table, text,
};

use crate::models::Role;

const DATA: &str = "data";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InitAnswers {
    /// What each of the other tools' role words means, by its lower case. `None` is no access.
    pub roles: BTreeMap<String, Option<Role>>,
    /// For each domain, the zone of the sort keys that name none.
    pub key_zones: BTreeMap<Name, Zone>,
}

/// In the tokens table, which every function may read and no script knows. No token has such an id.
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
