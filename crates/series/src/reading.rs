//! Readings and the names of their fields.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::Value;

/// The values of a reading, by field name.
pub type Fields = BTreeMap<String, Value>;

/// The values that one thing reported at one instant.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub at: Timestamp,
    pub fields: Fields,
}

impl Reading {
    /// An upper bound on the bytes that the reading's fields take in a DynamoDB item.
    pub fn stored_size(&self) -> usize {
        self.fields
            .iter()
            .map(|(name, value)| name.len() + value.stored_size())
            .sum()
    }
}

/// Whether a field may have this name. The reserved names are used by a row's keys, by replies and,
/// with a leading `$`, by internal attributes.
pub fn is_field_name(name: &str) -> bool {
    !matches!(name, "" | "timestamp" | "thing" | "domain.thing") && !name.starts_with('$')
}
