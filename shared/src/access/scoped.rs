//! Applies a caller's scope. Every function that loads things for a caller asks here.

use scope::Scope;
use series::Range;
use store::{Entity, Error, Result};

use super::Access;
use crate::models::Thing;

impl<N> Access<N> {
    /// The caller's scope. `None` if the caller may see the whole domain.
    pub fn scope(&self) -> Option<&Scope> {
        self.scope.as_ref()
    }

    /// Whether the thing exists for this caller.
    pub fn can_see(&self, thing: &Thing) -> bool {
        self.scope()
            .is_none_or(|scope| scope.covers(&thing.thing, &thing.labels))
    }

    /// Refuses a thing outside the scope with the same error as a thing that does not exist.
    pub fn require_visible(&self, thing: &Thing) -> Result<()> {
        if self.can_see(thing) {
            return Ok(());
        }
        Err(Error::NotFound(Thing::KIND))
    }

    /// The times whose readings the caller may see.
    pub fn visible_times(&self) -> Range {
        self.scope().map_or(Range::ALL, Scope::time_range)
    }
}
