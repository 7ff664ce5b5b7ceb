//! What one thing reported at one instant.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::Value;

pub type Fields = BTreeMap<String, Value>;

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub at: Timestamp,
    pub fields: Fields,
}

impl Reading {
    /// An upper bound on the bytes that its fields take in a row.
    pub fn stored_size(&self) -> usize {
        self.fields.iter().map(|(name, value)| name.len() + value.stored_size()).sum()
    }
}

/// The other names belong to the row's keys, to replies and to bookkeeping.
pub fn is_field_name(name: &str) -> bool {
    !matches!(name, "" | "timestamp" | "thing" | "domain.thing") && !name.starts_with('$')
}
