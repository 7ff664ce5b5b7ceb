//! Applies a caller's scope. Every function that loads things for a caller asks here.

use scope::Scope;
use series::Range;
use store::{Entity, Error, Result, Stored};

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

    /// Whether the present, and so a thing's state, is within the caller's times.
    pub fn sees_present(&self) -> bool {
        self.visible_times().contains(self.now())
    }

    /// The thing for a reply: without the corrections that are outside the caller's times.
    pub fn shown_thing(&self, mut thing: Stored<Thing>) -> Stored<Thing> {
        let times = self.visible_times();
        let is_shown = |at| times == Range::ALL || times.contains(at);
        let corrections = &mut thing.value.corrections;
        corrections.retain(|entry| entry.from.or(entry.at).is_none_or(is_shown));
        thing
    }
}
