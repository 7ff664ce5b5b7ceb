//! Tracks which values of [guarded](Entity::GUARDED) attributes take effect.
//!
//! Guarded attributes grant rights, refuse or expire readings, or silence alerts. Another tool may
//! use the same name for something else: its `operator: true` may mean a person who operates a
//! machine. So a value takes effect only if the API wrote it or `thingstead init` confirmed it.

use aws_sdk_dynamodb::types::AttributeValue;

use super::{Entity, ID, VERSION, model::attributes};
use crate::{Item, Key, get_text};

/// The attribute that maps each guarded attribute to its confirmed value.
pub(super) const CONFIRMED: &str = "$confirmed";
/// The attribute that maps guarded attributes to the values that `init` was told to ignore, so that
/// `init` asks only once.
pub(super) const DECLINED: &str = "$declined";
/// The attribute that holds other tools' values of [later properties](Entity::LATER_PROPERTIES).
/// Such a value stays in `extra`, even if it would be valid for the property.
pub(super) const FOREIGN: &str = "$foreign";
pub(super) const RETENTION: &str = "retention";

/// Whether an internal attribute records which values of properties take effect. A copy of
/// an entity's properties needs these attributes too.
pub fn is_confirmation(name: &str) -> bool {
    [CONFIRMED, DECLINED, FOREIGN].contains(&name)
}

/// Whether the attribute's current value is in the map [`CONFIRMED`], [`DECLINED`] or [`FOREIGN`].
pub(super) fn is_recorded(item: &Item, map_name: &str, name: &str) -> bool {
    let recorded = item
        .get(map_name)
        .and_then(|values| values.as_m().ok())
        .and_then(|values| values.get(name));
    recorded.is_some() && recorded == item.get(name)
}

/// Copies the attribute's current value into the map [`CONFIRMED`], [`DECLINED`] or [`FOREIGN`].
pub(super) fn record_value(item: &mut Item, map_name: &str, name: &str) {
    let mut values = item
        .get(map_name)
        .and_then(|values| values.as_m().ok())
        .cloned()
        .unwrap_or_default();
    values.extend(item.get(name).map(|value| (name.to_owned(), value.clone())));
    item.insert(map_name.to_owned(), AttributeValue::M(values));
}

/// Removes an attribute from the map [`FOREIGN`], so that the API can store the same value later.
pub(super) fn forget_foreign(item: &mut Item, name: &str) {
    if let Some(AttributeValue::M(values)) = item.get_mut(FOREIGN) {
        values.remove(name);
    }
}

/// Whether the item has no [`CONFIRMED`] map yet.
pub(super) fn lacks_confirmations(item: &Item) -> bool {
    !item.contains_key(CONFIRMED)
}

/// Creates the [`CONFIRMED`] map. An item that has a version is trusted: Thingstead has just made
/// it, or release 0.1.0 wrote it. Nothing is confirmed in another tool's item.
pub(super) fn init_confirmed<T: Entity>(item: &mut Item) {
    item.insert(CONFIRMED.to_owned(), AttributeValue::M(Item::new()));
    if !item.contains_key(VERSION) {
        return;
    }
    // Release 0.1.0 preserved a hand-written retention when it changed another property. Only these
    // attributes show that Thingstead created the item or set its retention.
    let is_retention_trusted = [ID, "$floors", "$floor"]
        .iter()
        .any(|name| item.contains_key(*name));
    for name in T::GUARDED.iter().filter(|name| !T::API_ONLY.contains(name)) {
        if *name != RETENTION || is_retention_trusted {
            record_value(item, CONFIRMED, name);
        }
    }
}

/// Confirms the guarded properties that differ between two versions.
pub(super) fn confirm_changes<T: Entity>(item: &mut Item, before: &Item, after: &Item) {
    for name in T::GUARDED
        .iter()
        .filter(|name| before.get(**name) != after.get(**name))
    {
        record_value(item, CONFIRMED, name);
    }
}

/// Whether the attribute is guarded, and has a value that is neither confirmed nor the default.
pub(super) fn awaits_confirmation<T: Entity>(item: &Item, name: &str) -> bool {
    let keeps_everything = name == RETENTION && get_text(item, name) == Some("forever");
    if !T::GUARDED.contains(&name) || keeps_everything || is_recorded(item, CONFIRMED, name) {
        return false;
    }
    let default_entity: Option<T> =
        serde_dynamo::from_item(Key::from_item(T::TABLE, item).to_item()).ok();
    let defaults = default_entity
        .and_then(|default_entity| attributes(&default_entity).ok())
        .unwrap_or_default();
    defaults.get(name) != item.get(name)
}
