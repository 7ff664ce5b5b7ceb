//! Compares two versions of a thing.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

/// The keys of two objects. Any other value has no keys.
fn keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a String> {
    let objects = old.as_object().into_iter().chain(new.as_object());
    objects.flat_map(Map::keys).collect()
}

/// The smallest JSON merge patch that turns the object `old` into the object `new`. Null and a
/// missing property are the same, as they are in a merge patch.
pub fn merge_patch(old: &Value, new: &Value) -> Map<String, Value> {
    let mut patch = Map::new();
    for key in keys(old, new) {
        if old[key].is_object() && new[key].is_object() {
            let inner = merge_patch(&old[key], &new[key]);
            if !inner.is_empty() {
                patch.insert(key.clone(), inner.into());
            }
        } else if old[key] != new[key] {
            patch.insert(key.clone(), new[key].clone());
        }
    }
    patch
}

/// One object with `thing`, `property`, `from` and `to` for each value that differs.
pub fn changes(old: &Value, new: &Value) -> Vec<Value> {
    let mut changes = Vec::new();
    // Only admins see `extra`, and only in some replies.
    for key in keys(old, new).into_iter().filter(|key| *key != "extra") {
        add_changes(&new["thing"], key, &old[key], &new[key], &mut changes);
    }
    changes
}

fn add_changes(thing: &Value, property: &str, old: &Value, new: &Value, changes: &mut Vec<Value>) {
    let is_object = |value: &Value| value.is_object() || value.is_null();
    let keys = keys(old, new);
    if is_object(old) && is_object(new) && !keys.is_empty() {
        for key in keys {
            let property = format!("{property}.{key}");
            add_changes(thing, &property, &old[key], &new[key], changes);
        }
    } else if old != new {
        changes.push(json!({"thing": thing, "property": property, "from": old, "to": new}));
    }
}
