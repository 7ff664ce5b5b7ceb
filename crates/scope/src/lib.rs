//! A scope limits a member, a key or a share link to some of a domain's things, and to a span of
//! time. This crate says what a scope covers. `shared::access::Access` enforces it.

mod check;
mod compare;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::Range;
use store::Name;
use utoipa::ToSchema;

pub use self::check::NewScope;

/// The things and the times that a caller may see. To that caller, other things do not exist.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// Covers each thing that has one of the listed values for every key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, BTreeSet<String>>>,
    /// Covers these things, whatever their labels are.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub things: BTreeSet<Name>,
    /// Hides readings before this instant.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub from: Option<Timestamp>,
    /// Hides readings from this instant on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub to: Option<Timestamp>,
}

impl Scope {
    /// Whether the thing with this name and these labels is in the scope.
    pub fn covers(&self, thing: &Name, labels: &BTreeMap<String, String>) -> bool {
        let has_listed_value = |(key, values): (&String, &BTreeSet<String>)| {
            labels.get(key).is_some_and(|value| values.contains(value))
        };
        let matches_labels = self
            .labels
            .as_ref()
            .is_some_and(|wanted| !wanted.is_empty() && wanted.iter().all(has_listed_value));
        matches_labels || self.things.contains(thing)
    }

    /// The names of all the things that the scope can cover. `None` if it also covers by labels.
    pub fn only_names(&self) -> Option<&BTreeSet<Name>> {
        self.labels.is_none().then_some(&self.things)
    }

    /// The times whose readings the scope shows.
    pub fn time_range(&self) -> Range {
        Range {
            from: self.from.unwrap_or(Range::ALL.from),
            to: self.to.unwrap_or(Range::ALL.to),
        }
    }
}
