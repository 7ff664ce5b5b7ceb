//! A role together with its scope, and how two of them combine into one membership.

use serde::Serialize;
use shared::models::{Role, Scope};

/// What a membership or an invitation gives.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grant {
    pub role: Role,
    /// `None` for the whole domain.
    pub scope: Option<Scope>,
}

impl Grant {
    /// Whether this grant gives every right that `other` gives.
    pub fn includes(&self, other: &Self) -> bool {
        let has_scope = match (&self.scope, &other.scope) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(others)) => own.includes(others),
        };
        has_scope && self.role >= other.role
    }

    /// The grant with exactly the rights of both. `None` if one role and one scope would give more
    /// than that, or less.
    pub fn union(&self, other: &Self) -> Option<Self> {
        if self.includes(other) {
            return Some(self.clone());
        }
        if other.includes(self) {
            return Some(other.clone());
        }
        let scope = self.scope.as_ref()?.union(other.scope.as_ref()?)?;
        (self.role == other.role).then_some(Self {
            role: self.role,
            scope: Some(scope),
        })
    }
}
