//! Converts an `ExclusiveStartKey` to the form in which `dynoxide` stores keys.

use dynoxide::TableMetadata;
use serde_json::Value;

/// A string key as `dynoxide` stores it.
pub fn to_stored_key(key: &str) -> String {
    format!("S:{key}")
}

/// A key of a table or an index, in the stored form. `sort` is empty if there is no sort key.
pub struct StoredKey {
    pub partition: String,
    pub sort: String,
}

impl StoredKey {
    fn parse(key: &Value, schema: &Value) -> Option<Self> {
        let part = |element: &Value| {
            key[element["AttributeName"].as_str()?]["S"]
                .as_str()
                .map(to_stored_key)
        };
        match schema.as_array()?.as_slice() {
            [partition] => Some(Self {
                partition: part(partition)?,
                sort: String::new(),
            }),
            [partition, sort] => Some(Self {
                partition: part(partition)?,
                sort: part(sort)?,
            }),
            _ => None,
        }
    }
}

/// An `ExclusiveStartKey`.
pub struct StartKey {
    /// The key in the table or the index that is being read.
    pub position: StoredKey,
    /// The key of the same item in the table itself.
    pub in_table: StoredKey,
}

impl StartKey {
    pub fn parse(key: &Value, table: &TableMetadata, index: Option<&str>) -> Option<Self> {
        let table_schema: Value = serde_json::from_str(&table.key_schema).ok()?;
        let position = match index {
            None => StoredKey::parse(key, &table_schema)?,
            Some(name) => {
                let indexes: Vec<Value> =
                    serde_json::from_str(table.gsi_definitions.as_ref()?).ok()?;
                let definition = indexes.iter().find(|index| index["IndexName"] == name)?;
                StoredKey::parse(key, &definition["KeySchema"])?
            }
        };
        Some(Self {
            position,
            in_table: StoredKey::parse(key, &table_schema)?,
        })
    }
}
