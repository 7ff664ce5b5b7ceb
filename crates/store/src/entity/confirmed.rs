//! Attributes that grant rights, refuse or expire readings, or silence alerts count only with a value that the
//! API wrote or `thingstead init` confirmed. Another tool may use the same name for something else:
//! its `operator: true` may mean a person who operates a machine.

use aws_sdk_dynamodb::types::AttributeValue;

use super::{Entity, ID, VERSION, model::attributes};
use crate::{Item, Key, get_text};

/// A map of the guarded attributes' values that count.
pub(super) const CONFIRMED: &str = "$confirmed";
/// A map of the values that `init` was told to ignore, so that it asks only once.
pub(super) const DECLINED: &str = "$declined";
pub(super) const RETENTION: &str = "retention";

pub(super) fn is_listed(item: &Item, list: &str, name: &str) -> bool {
    let listed = item
        .get(list)
        .and_then(|values| values.as_m().ok())
        .and_then(|values| values.get(name));
    listed.is_some() && listed == item.get(name)
}

/// Adds the attribute's present value to the list.
pub(super) fn add_to(item: &mut Item, list: &str, name: &str) {
    let mut values = item
        .get(list)
        .and_then(|values| values.as_m().ok())
        .cloned()
        .unwrap_or_default();
    values.extend(item.get(name).map(|value| (name.to_owned(), value.clone())));
    item.insert(list.to_owned(), AttributeValue::M(values));
}

/// Whether the item has no list of confirmed values yet.
pub(super) fn is_unmarked(item: &Item) -> bool {
    !item.contains_key(CONFIRMED)
}

/// Starts the list. Everything counts in an item that Thingstead has just made, or that release 0.1.0,
/// which kept no list, has written. Nothing counts in another tool's item.
pub(super) fn init_confirmed<T: Entity>(item: &mut Item) {
    let trusted = if item.contains_key(VERSION) {
        T::GUARDED
    } else {
        &[]
    };
    item.insert(CONFIRMED.to_owned(), AttributeValue::M(Item::new()));
    // Release 0.1.0 left a hand-written retention in place when it changed something else in the item.
    let has_set_retention = [ID, "$floors", "$floor"]
        .iter()
        .any(|name| item.contains_key(*name));
    for name in trusted
        .iter()
        .filter(|name| **name != RETENTION || has_set_retention)
    {
        add_to(item, CONFIRMED, name);
    }
}

/// Confirms the guarded properties that differ between two versions.
pub(super) fn confirm_changes<T: Entity>(item: &mut Item, before: &Item, after: &Item) {
    for name in T::GUARDED
        .iter()
        .filter(|name| before.get(**name) != after.get(**name))
    {
        add_to(item, CONFIRMED, name);
    }
}

/// Whether the attribute is guarded, and has a value that is neither confirmed nor the default.
pub(super) fn awaits_confirmation<T: Entity>(item: &Item, name: &str) -> bool {
    let keeps_everything = name == RETENTION && get_text(item, name) == Some("forever");
    if !T::GUARDED.contains(&name) || keeps_everything || is_listed(item, CONFIRMED, name) {
        return false;
    }
    let blank: Option<T> = serde_dynamo::from_item(Key::from_item(T::TABLE, item).to_item()).ok();
    let defaults = blank
        .and_then(|blank| attributes(&blank).ok())
        .unwrap_or_default();
    defaults.get(name) != item.get(name)
}
