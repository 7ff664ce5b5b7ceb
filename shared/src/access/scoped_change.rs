//! Limits what a caller with a scope changes in a thing.

use fields::Correction;
use store::{Change, Error, Result, Stored};

use super::{Access, EditThing};
use crate::models::Thing;

impl Access<EditThing> {
    /// The value that `change` makes of the thing. With a scope, `change` gets only what the caller sees, and the
    /// corrections that are hidden from the caller are kept.
    pub(crate) fn apply_change(
        &self,
        old: &Stored<Thing>,
        change: &impl Change<Thing>,
    ) -> Result<Thing> {
        if self.scope().is_none() {
            return change(old);
        }
        self.require_visible(&old.value)?;
        let shown = self.shown_thing(old.clone());
        let mut new = change(&shown)?;
        let old = &old.value;
        if new.labels != old.labels || new.aliases != old.aliases || new.retention != old.retention
        {
            self.require_unscoped("change a thing's `labels`, `aliases` or `retention`")?;
        }
        if new.corrections == shown.value.corrections {
            new.corrections.clone_from(&old.corrections);
            return Ok(new);
        }
        let times = self.visible_times();
        let is_outside = |correction: &Correction| {
            correction
                .from
                .or(correction.at)
                .is_some_and(|time| !times.contains(time))
        };
        if let Some(index) = new.corrections.iter().position(is_outside) {
            let detail = "this is outside the times of your scope";
            return Err(Error::invalid(&format!("corrections[{index}]"), detail));
        }
        let hidden = old.corrections.iter().filter(|entry| is_outside(entry));
        new.corrections.extend(hidden.cloned());
        Ok(new)
    }
}
