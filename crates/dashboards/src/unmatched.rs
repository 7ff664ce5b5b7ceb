//! Warns of the parts of a definition that match no thing. They are not refused, because the things
//! may be created later.

use std::collections::BTreeSet;

use series::quote;

use crate::{dashboard::Dashboard, inventory::Inventory};

pub(crate) fn warnings(dashboard: &Dashboard, inventory: &Inventory) -> Vec<String> {
    let mut warnings = Vec::new();
    if !inventory.is_complete {
        return warnings;
    }
    for key in &dashboard.variables {
        let mut things = inventory.things.values();
        if !things.any(|thing| thing.labels.contains_key(key)) {
            let key = quote(key);
            warnings.push(format!("no thing has the label of the variable {key}"));
        }
    }
    for widget in &dashboard.widgets {
        let id = &widget.id;
        let queries = widget.effective_queries();
        let named = BTreeSet::from_iter(queries.iter().flat_map(|query| &query.things));
        let mut unknown = named
            .into_iter()
            .filter(|name| !inventory.things.contains_key(*name));
        if let Some(first) = unknown.next() {
            let others = match unknown.count() {
                0 => String::new(),
                count => format!(", and {count} more such things"),
            };
            warnings.push(format!(
                "the widget `{id}` names the thing `{first}`, which does not exist{others}"
            ));
        } else if !queries.iter().all(|query| inventory.has_match(query)) {
            warnings.push(format!("a query of the widget `{id}` matches no thing"));
        }
    }
    warnings
}
