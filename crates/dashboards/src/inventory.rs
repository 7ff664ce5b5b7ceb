//! The things from which suggestions, warnings and the values of variables are made.

use std::collections::BTreeMap;

use shared::{
    access::{Access, View},
    models::Thing,
    things,
};
use store::{Name, PageRequest, Result};

use crate::WidgetQuery;

/// As many things as one query takes.
const MAX_THINGS: usize = 10_000;

pub(crate) struct Inventory {
    pub things: BTreeMap<Name, Thing>,
    /// False if the caller can see more things than one request reads.
    pub is_complete: bool,
}

impl Inventory {
    pub async fn load(access: &Access<View>) -> Result<Self> {
        let request = PageRequest {
            limit: MAX_THINGS,
            after: None,
        };
        let page = things::list(access, None, |_| true, &request).await?;
        access.store().raise_limits_for_things(page.items.len());
        let things = page.items.into_iter().map(|listed| listed.item.value);
        Ok(Self {
            things: things.map(|thing| (thing.thing.clone(), thing)).collect(),
            is_complete: page.next.is_none(),
        })
    }

    /// Whether any of the things has a label with this key.
    pub fn has_label(&self, key: &str) -> bool {
        let mut things = self.things.values();
        things.any(|thing| thing.labels.contains_key(key))
    }

    /// Whether the query selects at least one of the things.
    pub fn has_match(&self, query: &WidgetQuery) -> bool {
        let has_labels = |thing: &Thing| thing.has_labels(&query.labels);
        if query.things.is_empty() {
            return self.things.values().any(has_labels);
        }
        let mut named = query.things.iter().filter_map(|name| self.things.get(name));
        named.any(has_labels)
    }
}
