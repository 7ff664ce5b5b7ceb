//! Shows the selector of a rule, a profile or a widget as a scoped caller may see it.

use std::collections::BTreeMap;

use shared::{
    access::{Access, View},
    models::Thing,
    things,
};
use store::{Error, Name, PageRequest, Result};

use crate::thing_set::MAX_THINGS;

/// The things in a caller's scope.
pub struct VisibleThings {
    /// Sorted by name. `None` if the caller has no scope.
    things: Option<Vec<Thing>>,
}

impl VisibleThings {
    /// Reads nothing for a caller who has no scope.
    pub async fn load(access: &Access<View>) -> Result<Self> {
        if access.scope().is_none() {
            return Ok(Self { things: None });
        }
        let request = PageRequest {
            limit: MAX_THINGS,
            after: None,
        };
        let page = things::list(access, None, |_| true, &request).await?;
        if page.next.is_some() {
            return Err(Error::QueryTooLarge(format!(
                "the things in your scope cannot all be read in one request, which takes at most \
                 {MAX_THINGS}; ask an admin for a smaller scope"
            )));
        }
        let things = page.items.into_iter().map(|listed| listed.item.value);
        Ok(Self {
            things: Some(things.collect()),
        })
    }

    /// The things in order of name. `None` if the caller has no scope.
    pub fn things(&self) -> Option<&[Thing]> {
        self.things.as_deref()
    }

    /// Whether the caller may be shown this name.
    pub fn contains(&self, name: &Name) -> bool {
        self.things()
            .is_none_or(|things| find(things, name).is_some())
    }

    /// The names to show of a selector, which selects the things that have all of `labels` and, if
    /// there are any `names`, one of those.
    ///
    /// `None` if the selector has names or labels, and selects no thing that the caller can see. It
    /// must then not be shown at all. Otherwise its labels may be shown, because a visible thing has
    /// them. A list of names never becomes empty, which would mean all things.
    pub fn narrow(&self, names: &[Name], labels: &BTreeMap<String, String>) -> Option<Vec<Name>> {
        let Some(things) = &self.things else {
            return Some(names.to_vec());
        };
        let has_labels = |thing: &Thing| thing.has_labels(labels);
        if names.is_empty() {
            return (labels.is_empty() || things.iter().any(has_labels)).then(Vec::new);
        }
        let is_selected = |name: &&Name| find(things, name).is_some_and(has_labels);
        let shown = Vec::from_iter(names.iter().filter(is_selected).cloned());
        (!shown.is_empty()).then_some(shown)
    }
}

/// Finds a thing in a list that is sorted by name.
fn find<'a>(things: &'a [Thing], name: &Name) -> Option<&'a Thing> {
    let index = things
        .binary_search_by(|thing| thing.thing.cmp(name))
        .ok()?;
    Some(&things[index])
}
