//! Which fields a query is about.

use std::collections::BTreeSet;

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

    /// Whether it names none, and so takes readings that have no field at all too.
    pub(crate) fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }

    /// Whether `count` distinct selected fields are all there can be.
    pub(crate) fn is_complete(&self, count: usize) -> bool {
        !self.0.is_empty() && count == self.0.len()
    }
}
