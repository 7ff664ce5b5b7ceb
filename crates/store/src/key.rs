//! DynamoDB items, their primary keys, and shorthands for attribute values.

use std::collections::HashMap;

use aws_sdk_dynamodb::{primitives::Blob, types::AttributeValue};

use crate::schema::Table;

/// A DynamoDB item: its attributes by name.
pub type Item = HashMap<String, AttributeValue>;

/// Makes a string attribute.
pub fn text(value: impl ToString) -> AttributeValue {
    AttributeValue::S(value.to_string())
}

/// Makes a number attribute.
pub fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

/// Returns `None` if the attribute is missing or is not a string.
pub fn get_text<'a>(item: &'a Item, attribute: &str) -> Option<&'a str> {
    item.get(attribute)?.as_s().ok().map(String::as_str)
}

/// Returns `None` if the attribute is missing or is not a number that `T` can hold.
pub fn get_number<T: std::str::FromStr>(item: &Item, attribute: &str) -> Option<T> {
    item.get(attribute)?.as_n().ok()?.parse().ok()
}

/// Makes a binary attribute.
pub fn bytes(value: impl Into<Vec<u8>>) -> AttributeValue {
    AttributeValue::B(Blob::new(value))
}

/// Returns `None` if the attribute is missing or is not binary.
pub fn get_bytes<'a>(item: &'a Item, attribute: &str) -> Option<&'a [u8]> {
    item.get(attribute)?.as_b().ok().map(Blob::as_ref)
}

/// The table and the primary key of one item.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub table: Table,
    pub partition: String,
    /// Empty in a table that has no sort key.
    pub sort: String,
}

impl Key {
    pub fn new(table: Table, partition: &str, sort: &str) -> Self {
        Self {
            table,
            partition: partition.to_owned(),
            sort: sort.to_owned(),
        }
    }

    /// The key of `item`. A missing key attribute becomes an empty string.
    pub fn from_item(table: Table, item: &Item) -> Self {
        let schema = table.spec().keys;
        let partition = get_text(item, schema.partition).unwrap_or_default();
        let sort = schema.sort.and_then(|name| get_text(item, name));
        Self::new(table, partition, sort.unwrap_or_default())
    }

    /// An item that has only the key attributes.
    pub fn to_item(&self) -> Item {
        let names = self.table.spec().keys.names();
        names
            .zip([&self.partition, &self.sort])
            .map(|(name, value)| (name.to_owned(), text(value)))
            .collect()
    }
}
