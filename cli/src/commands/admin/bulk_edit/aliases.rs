//! Checks that a file of things leaves each alias with one thing.
//!
//! The server checks this too, but only within one request. A file can take several, and the API
//! has no dry run for creating things.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use runtime::escape_for_terminal;
use serde_json::Value;
use store::hardware_address::normalized;

use crate::commands::admin::thing_file::FileRow;

/// Refuses a row that adds a name or an alias which would be taken once all rows are applied.
/// `existing` has the domain's things by name.
pub fn require_unique(rows: &[FileRow], existing: &BTreeMap<String, Value>) -> Result<()> {
    let mut things: BTreeMap<&str, &Value> = BTreeMap::new();
    for (name, thing) in existing {
        things.insert(name.as_str(), thing);
    }
    for row in rows {
        things.insert(&row.name, &row.thing);
    }
    let mut names = BTreeSet::new();
    let mut owners: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (name, thing) in things {
        names.insert(normalized(name));
        for alias in aliases_of(thing) {
            owners.entry(normalized(alias)).or_default().push(name);
        }
    }

    for row in rows {
        let name: &str = &row.name;
        let place = &row.place;
        let require_no_other_owner = |id: &str| -> Result<()> {
            let mut found = owners.get(&normalized(id)).into_iter().flatten();
            if let Some(owner) = found.find(|owner| **owner != name) {
                let id = escape_for_terminal(id);
                bail!("{place}: `{id}` is an alias of the thing `{owner}`");
            }
            Ok(())
        };
        let old = existing.get(name);
        if old.is_none() {
            require_no_other_owner(name)?;
        }
        let old_aliases = old.map(aliases_of).unwrap_or_default();
        for alias in aliases_of(&row.thing) {
            if old_aliases.contains(&alias) {
                continue;
            }
            require_no_other_owner(alias)?;
            ensure!(
                !names.contains(&normalized(alias)),
                "{place}: `{alias}` is the name of a thing, so it cannot be an alias"
            );
        }
    }
    Ok(())
}

fn aliases_of(thing: &Value) -> Vec<&str> {
    let aliases = thing["aliases"].as_array().into_iter().flatten();
    aliases.filter_map(Value::as_str).collect()
}
