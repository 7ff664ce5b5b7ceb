//! Decides which of a thing's fields belong to the retention policy that a statement names.

use formats::lines::{DEFAULT_POLICY, SeriesName};
use shared::models::Thing;

/// Names that stand for the default policy, unless a thing has a policy of that name.
const DEFAULT_NAMES: [&str; 2] = [DEFAULT_POLICY, "default"];

/// One retention policy of one thing.
#[derive(Clone)]
pub struct Policy {
    name: String,
    /// Whether the thing was first written with this policy. Field names do not include the first
    /// policy.
    is_first: bool,
    is_default: bool,
}

impl Policy {
    /// The policy `named`, or else the thing's default policy.
    ///
    /// The default is the policy of writes that name none. If the thing never had such a write, its
    /// first policy is the default.
    pub fn of(thing: &Thing, named: Option<&str>) -> Self {
        let has_policy = |name: &str| thing.influx_policies.iter().any(|policy| policy == name);
        let first = thing.influx_policies.first().map(String::as_str);
        let default = first
            .filter(|_| !has_policy(DEFAULT_POLICY))
            .unwrap_or(DEFAULT_POLICY);
        let name = named
            .filter(|name| has_policy(name) || !DEFAULT_NAMES.contains(name))
            .unwrap_or(default);
        Self {
            name: name.to_owned(),
            is_first: first.is_none_or(|first| first == name),
            is_default: name == default,
        }
    }

    /// Whether the field with this stored name is in the policy.
    pub fn contains(&self, stored: &str) -> bool {
        match SeriesName::policy_of(stored) {
            Some(policy) => policy == self.name,
            // A name without a measurement was not written by line protocol, and belongs to the
            // default policy too.
            None => self.is_first || (self.is_default && !stored.contains('.')),
        }
    }
}
