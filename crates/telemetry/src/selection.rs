//! Which fields a query is about.

use std::collections::BTreeSet;

use series::Fields;

/// Some fields by name, or all if it names none.
#[derive(Debug, Clone, Default)]
pub struct Selection(BTreeSet<String>);

impl FromIterator<String> for Selection {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Self(names.into_iter().collect())
    }
}

impl Selection {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.contains(name)
    }

    /// Drops the other fields. Returns whether the reading is still of interest.
    pub(crate) fn narrow(&self, fields: &mut Fields) -> bool {
        fields.retain(|name, _| self.has(name));
        self.0.is_empty() || !fields.is_empty()
    }

    /// Whether `count` distinct selected fields are all there can be.
    pub(crate) fn is_complete(&self, count: usize) -> bool {
        !self.0.is_empty() && count == self.0.len()
    }
}
