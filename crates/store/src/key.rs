//! Items and their keys.

use std::collections::HashMap;

use aws_sdk_dynamodb::{primitives::Blob, types::AttributeValue};

use crate::schema::Table;

pub type Item = HashMap<String, AttributeValue>;

pub fn text(value: impl ToString) -> AttributeValue {
    AttributeValue::S(value.to_string())
}

pub fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

pub fn get_text<'a>(item: &'a Item, attribute: &str) -> Option<&'a str> {
    item.get(attribute)?.as_s().ok().map(String::as_str)
}

pub fn get_number<T: std::str::FromStr>(item: &Item, attribute: &str) -> Option<T> {
    item.get(attribute)?.as_n().ok()?.parse().ok()
}

pub fn bytes(value: impl Into<Vec<u8>>) -> AttributeValue {
    AttributeValue::B(Blob::new(value))
}

pub fn get_bytes<'a>(item: &'a Item, attribute: &str) -> Option<&'a [u8]> {
    item.get(attribute)?.as_b().ok().map(Blob::as_ref)
}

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

    pub fn from_item(table: Table, item: &Item) -> Self {
        let keys = table.spec().keys;
        let part = |name: Option<&str>| {
            name.and_then(|name| get_text(item, name))
                .unwrap_or_default()
        };
        Self::new(table, part(Some(keys.partition)), part(keys.sort))
    }

    pub fn to_item(&self) -> Item {
        let names = self.table.spec().keys.names();
        names
            .zip([&self.partition, &self.sort])
            .map(|(name, value)| (name.to_owned(), text(value)))
            .collect()
    }
}
