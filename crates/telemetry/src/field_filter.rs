//! Selects the fields that a query covers.

use std::{collections::BTreeSet, sync::Arc};

type Predicate = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Selects fields by name or by a predicate. The default selects all fields.
#[derive(Clone, Default)]
pub struct FieldFilter {
    names: BTreeSet<String>,
    predicate: Option<Predicate>,
}

impl std::fmt::Debug for FieldFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FieldFilter")
            .field("names", &self.names)
            .finish_non_exhaustive()
    }
}

impl FromIterator<String> for FieldFilter {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Self {
            names: names.into_iter().collect(),
            predicate: None,
        }
    }
}

impl FieldFilter {
    /// Selects the fields whose names satisfy `predicate`.
    pub fn matching(predicate: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            names: BTreeSet::new(),
            predicate: Some(Arc::new(predicate)),
        }
    }

    /// Selects the fields that match both this filter and `predicate`.
    #[must_use]
    pub fn narrowed(self, predicate: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self::matching(move |name| self.matches(name) && predicate(name))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.predicate.as_ref().map_or_else(
            || self.names.is_empty() || self.names.contains(name),
            |predicate| predicate(name),
        )
    }

    /// Whether the filter has no names and no predicate. A query then also returns readings without
    /// any field.
    pub(crate) fn is_all(&self) -> bool {
        self.names.is_empty() && self.predicate.is_none()
    }

    /// The fields that are selected by name. There are none if the filter has a predicate.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.names.iter()
    }

    /// Whether a search that has found `count` distinct selected fields has found them all.
    pub(crate) fn is_complete(&self, count: usize) -> bool {
        !self.names.is_empty() && count == self.names.len()
    }
}
