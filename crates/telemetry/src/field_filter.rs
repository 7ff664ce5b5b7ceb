//! Which fields a query is about.

use std::{collections::BTreeSet, sync::Arc};

type Test = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Some fields by name or by a test, or all if it has neither.
#[derive(Clone, Default)]
pub struct FieldFilter {
    names: BTreeSet<String>,
    test: Option<Test>,
}

impl std::fmt::Debug for FieldFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Selection")
            .field("names", &self.names)
            .finish_non_exhaustive()
    }
}

impl FromIterator<String> for FieldFilter {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Self {
            names: names.into_iter().collect(),
            test: None,
        }
    }
}

impl FieldFilter {
    pub fn matching(test: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            names: BTreeSet::new(),
            test: Some(Arc::new(test)),
        }
    }

    /// Those of its fields that also pass `test`.
    #[must_use]
    pub fn narrowed(self, test: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self::matching(move |name| self.matches(name) && test(name))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.test.as_ref().map_or_else(
            || self.names.is_empty() || self.names.contains(name),
            |test| test(name),
        )
    }

    /// Whether it chooses none, and so takes readings that have no field at all too.
    pub(crate) fn is_all(&self) -> bool {
        self.names.is_empty() && self.test.is_none()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.names.iter()
    }

    /// Whether `count` distinct selected fields are all there can be.
    pub(crate) fn is_complete(&self, count: usize) -> bool {
        !self.names.is_empty() && count == self.names.len()
    }
}
