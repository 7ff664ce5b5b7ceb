//! Selects the fields that a query covers, and whether their values are corrected.

use std::{collections::BTreeSet, sync::Arc};

use fields::Corrector;
use shared::metrics::ThingReadings;
use store::Result;

type Predicate = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Selects fields by name or by a predicate. The default selects all fields, with calibrations and
/// expressions applied.
#[derive(Clone, Default)]
pub struct FieldFilter {
    names: BTreeSet<String>,
    predicate: Option<Predicate>,
    is_raw: bool,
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
            ..Self::default()
        }
    }
}

impl FieldFilter {
    /// Selects the fields whose names satisfy `predicate`.
    pub fn matching(predicate: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            predicate: Some(Arc::new(predicate)),
            ..Self::default()
        }
    }

    /// Selects the fields that match both this filter and `predicate`.
    #[must_use]
    pub fn narrowed(self, predicate: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        let is_raw = self.is_raw;
        Self::matching(move |name| self.matches(name) && predicate(name)).raw_if(is_raw)
    }

    /// Selects all fields, as they are stored.
    pub fn all_stored() -> Self {
        Self::default().raw_if(true)
    }

    /// With `is_raw`, the filter selects the stored values, and no computed field.
    #[must_use]
    pub fn raw_if(self, is_raw: bool) -> Self {
        Self { is_raw, ..self }
    }

    pub fn is_raw(&self) -> bool {
        self.is_raw
    }

    /// Selects the named fields instead. They are raw if this filter's fields are.
    pub(crate) fn with_names(&self, names: impl IntoIterator<Item = String>) -> Self {
        Self::from_iter(names).raw_if(self.is_raw)
    }

    /// What turns the thing's stored values into the selected values. `None` if they are the same.
    pub async fn corrector<'a>(&self, thing: &'a ThingReadings) -> Result<Option<Corrector<'a>>> {
        if self.is_raw {
            return Ok(None);
        }
        let model = thing.field_model().await?;
        Ok(Corrector::new(model, |name| self.matches(name)))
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
