//! Finds the parts of a definition that match no thing. Most get only a warning, because the things
//! may be created later.

use std::collections::BTreeSet;

use series::quote;
use store::{Error, Result};

use crate::{dashboard::Dashboard, inventory::Inventory};

/// Refuses a new variable whose label no thing has, unless the domain has no things yet. A variable
/// of the `old` definition is kept, so that removing a label does not block other edits.
pub(crate) fn check_variables(
    new: &Dashboard,
    old: Option<&Dashboard>,
    inventory: &Inventory,
) -> Result<()> {
    if !inventory.is_complete || inventory.things.is_empty() {
        return Ok(());
    }
    for (index, key) in new.variables.iter().enumerate() {
        let is_new = old.is_none_or(|old| !old.variables.contains(key));
        if is_new && !inventory.has_label(key) {
            let detail = format!(
                "a variable is the key of a label, and no thing has the label {}",
                quote(key)
            );
            return Err(Error::invalid(&format!("variables[{index}]"), detail));
        }
    }
    Ok(())
}

pub(crate) fn warnings(dashboard: &Dashboard, inventory: &Inventory) -> Vec<String> {
    let mut warnings = Vec::new();
    if !inventory.is_complete {
        return warnings;
    }
    for key in &dashboard.variables {
        if !inventory.has_label(key) {
            let key = quote(key);
            warnings.push(format!("no thing has the label of the variable {key}"));
        }
    }
    for widget in &dashboard.widgets {
        let id = &widget.id;
        let queries = widget.effective_queries();
        let lists = queries
            .iter()
            .flat_map(|query| [&query.things, &query.except]);
        let named = BTreeSet::from_iter(lists.flatten());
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
