//! Compares and joins scopes by what they say, so the results stay true when things' labels change.

use std::collections::{BTreeMap, BTreeSet};

use crate::Scope;

type Labels = BTreeMap<String, BTreeSet<String>>;

impl Scope {
    /// Whether this scope covers every thing and every time that `other` can cover.
    pub fn includes(&self, other: &Self) -> bool {
        let has_labels = match (&self.labels, &other.labels) {
            (_, None) => true,
            (None, Some(_)) => false,
            (Some(own), Some(others)) => includes_labels(own, others),
        };
        let has_times = self.time_range().intersection(other.time_range()) == other.time_range();
        has_labels && has_times && self.things.is_superset(&other.things)
    }

    /// The scope that covers what either scope covers, and nothing more. `None` if no valid scope
    /// does, or if their times differ.
    pub fn union(&self, other: &Self) -> Option<Self> {
        if self.time_range() != other.time_range() {
            return None;
        }
        let labels = match (&self.labels, &other.labels) {
            (Some(own), Some(others)) => Some(join_labels(own, others)?),
            (only, None) | (None, only) => only.clone(),
        };
        let union = Self {
            labels,
            things: &self.things | &other.things,
            from: self.from,
            to: self.to,
        };
        union.check().is_ok().then_some(union)
    }
}

/// Whether every thing that matches `narrow` also matches `wide`.
fn includes_labels(wide: &Labels, narrow: &Labels) -> bool {
    let is_implied = |(key, values): (&String, &BTreeSet<String>)| {
        narrow.get(key).is_some_and(|own| own.is_subset(values))
    };
    !wide.is_empty() && wide.iter().all(is_implied)
}

/// Lists of values can be joined only if they differ for one key. Joining `shop: a, floor: 1` and
/// `shop: b, floor: 2` would also cover floor 2 of shop a.
fn join_labels(one: &Labels, other: &Labels) -> Option<Labels> {
    for (wide, narrow) in [(one, other), (other, one)] {
        if includes_labels(wide, narrow) {
            return Some(wide.clone());
        }
    }
    let differing = one.values().zip(other.values()).filter(|(a, b)| a != b);
    if !one.keys().eq(other.keys()) || differing.count() > 1 {
        return None;
    }
    let joined = one.iter().zip(other.values());
    Some(joined.map(|((key, a), b)| (key.clone(), a | b)).collect())
}
