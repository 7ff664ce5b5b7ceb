//! [`Stored`]: an entity together with its DynamoDB item.

use std::{collections::BTreeMap, sync::Arc};

use aws_sdk_dynamodb::types::AttributeValue;
use serde::Serialize;
use series::Value;
use sha2::{Digest, Sha256};

use super::{
    DELETED, Entity, Extra, ID, VERSION, confirmed, extra,
    mapping::AttributeMapping,
    model::{attributes, encode},
};
use crate::{
    Condition, Error, Item, Key, Result, UpdateAction, Write, attribute::to_value, get_text,
    random_id, text,
};

/// A function that computes an entity's new value from the stored entity. It runs again if another
/// writer changes the entity first.
pub trait Change<T>: Fn(&Stored<T>) -> Result<T> + Send + Sync {}
impl<T, F: Fn(&Stored<T>) -> Result<T> + Send + Sync> Change<T> for F {}

/// An entity's value, together with the item that stores it. The item also holds the id, the
/// version and other tools' attributes. Only the value is serialized.
#[derive(Debug, Clone)]
pub struct Stored<T> {
    pub value: T,
    pub item: Arc<Item>,
    mapping: Arc<AttributeMapping>,
}

impl<T: Entity> Stored<T> {
    /// Validates a new entity, and gives it an id and a version. Nothing is written yet.
    pub fn new(value: T) -> Result<Self> {
        let mut item = encode(&value)?;
        item.extend([
            (ID.into(), text(random_id())),
            (VERSION.into(), text(random_id())),
        ]);
        confirmed::init_confirmed::<T>(&mut item);
        for name in T::API_ONLY {
            confirmed::record_value(&mut item, confirmed::CONFIRMED, name);
        }
        Ok(Self {
            value,
            item: Arc::new(item),
            mapping: Arc::default(),
        })
    }

    /// Reads an entity from its item. Returns `None` only if the item's key is not a valid name.
    pub fn decode(item: impl Into<Arc<Item>>) -> Option<Self> {
        let mut item: Arc<Item> = item.into();
        if confirmed::lacks_confirmations(&item) {
            // The item's next write stores these changes.
            let item = Arc::make_mut(&mut item);
            T::upgrade(item);
            confirmed::init_confirmed::<T>(item);
        }
        let (value, mapping) = AttributeMapping::read(&item)?;
        Some(Self {
            value,
            item,
            mapping: Arc::new(mapping),
        })
    }

    /// The name of the attribute that stores `property`. Another tool may have spelled it
    /// differently.
    pub fn attribute_of<'a>(&'a self, property: &'a str) -> &'a str {
        self.mapping.attribute_of(property)
    }

    /// The value that another tool stored for `property`, if that value is invalid or unconfirmed.
    pub fn unparsed_property(&self, property: &str) -> Option<&Value> {
        self.mapping.extra.get(self.attribute_of(property))
    }

    /// Replaces the entity's value after the caller has interpreted an
    /// [unparsed](Self::unparsed_property) property, and removes the property from `extra`. The
    /// item does not change.
    pub fn with_parsed_property(mut self, property: &str, value: T) -> Self {
        let name = self.attribute_of(property).to_owned();
        Arc::make_mut(&mut self.mapping).extra.remove(&name);
        Self { value, ..self }
    }

    /// The id that distinguishes this entity from an earlier or later entity of the same name. It
    /// is empty if another tool made the item.
    pub fn id(&self) -> &str {
        get_text(&self.item, ID).unwrap_or_default()
    }

    /// The entity's `ETag`: a quoted hash of its id and of all attributes except the internal `$`
    /// attributes.
    pub fn etag(&self) -> String {
        let mut content = BTreeMap::new();
        for (name, attribute) in self.item.iter().filter(|(name, _)| !name.starts_with('$')) {
            let value = match self.mapping.extra.get(name) {
                // Hash secrets in their masked form, or a viewer could test guesses against the
                // tag.
                Some(masked) => masked.clone(),
                // Hash parsed values, which stay the same when DynamoDB trims a number's zeros.
                None => to_value(attribute.clone(), &mut false),
            };
            content.insert(name, value);
        }
        let hash = Sha256::new()
            .chain_update(self.id())
            .chain_update(serde_json::to_vec(&content).unwrap_or_default())
            .finalize();
        format!("\"{}\"", hex::encode(&hash[..10]))
    }

    pub fn key(&self) -> Key {
        Key::from_item(T::TABLE, &self.item)
    }

    /// Whether the entity is not marked as deleted.
    pub fn is_live(&self) -> bool {
        !self.item.contains_key(DELETED)
    }

    /// A condition that holds if the stored item still has this version.
    pub fn unchanged_condition(&self) -> Condition {
        match self.item.get(VERSION) {
            Some(version) => Condition::Equals(VERSION, version.clone()),
            None => Condition::All(vec![
                Condition::Exists(T::TABLE.spec().keys.partition),
                Condition::Missing(VERSION),
            ]),
        }
    }

    /// A condition that holds if this entity still exists, is not marked as deleted, and has not
    /// been replaced by a new entity of the same name.
    pub fn live_condition(&self) -> Condition {
        Condition::All(vec![
            Condition::Exists(T::TABLE.spec().keys.partition),
            Condition::unchanged(ID, self.item.get(ID).cloned()),
            Condition::Missing(DELETED),
        ])
    }

    /// Builds a write that stores this version, on condition that the stored item is still `old`.
    /// With `None`, no item may exist.
    pub fn conditional_put(&self, old: Option<&Self>) -> Write {
        // `Write::put_versioned` does not fit here. This item already has its version, and a
        // missing item must be told from another tool's item that has no version.
        let is_unchanged = match old {
            Some(old) => old.unchanged_condition(),
            None => Condition::Missing(T::TABLE.spec().keys.partition),
        };
        let is_resent = self.unchanged_condition();
        Write::put(T::TABLE, Item::clone(&self.item))
            .when(Condition::Any(vec![is_unchanged, is_resent]))
    }

    /// Validates `value` and makes the next version from it. Attributes that the change does not
    /// touch stay exactly as they are.
    pub fn next_version(&self, mut value: T) -> Result<Self> {
        let mut item = Item::clone(&self.item);
        for (name, entry) in std::mem::take(value.extra_mut()) {
            if entry == Value::Null && self.mapping.extra.contains_key(&name) {
                extra::remove(&mut item, &name);
                confirmed::forget_foreign(&mut item, &name);
            }
        }
        let before = attributes(&self.value)?;
        let after = encode(&value)?;
        self.mapping.write::<T>(&mut item, &before, &after)?;
        confirmed::confirm_changes::<T>(&mut item, &before, &after);
        item.insert(VERSION.into(), text(random_id()));
        Self::decode(item).ok_or_else(|| Error::storage("a change made an entity unreadable"))
    }

    /// Sets an internal attribute of the item, without changing the version.
    #[must_use]
    pub fn with_attribute(mut self, name: &str, value: AttributeValue) -> Self {
        Arc::make_mut(&mut self.item).insert(name.to_owned(), value);
        self
    }

    /// Adds another tool's attribute that has the name of one of [`Entity::LATER_PROPERTIES`], so
    /// that it is shown in `extra` and has no effect. The version does not change.
    pub fn with_foreign_attribute(&self, name: &str, value: AttributeValue) -> Option<Self> {
        let mut item = Item::clone(&self.item);
        item.insert(name.to_owned(), value);
        confirmed::record_value(&mut item, confirmed::FOREIGN, name);
        Self::decode(item)
    }

    /// Makes the next version, in which one internal attribute is removed.
    #[must_use]
    pub fn without_attribute(&self, attribute: &str) -> Self {
        let mut next = self.clone().with_attribute(VERSION, text(random_id()));
        Arc::make_mut(&mut next.item).remove(attribute);
        next
    }

    /// Parses an internal attribute that holds a timestamp.
    pub fn time_attribute(&self, name: &str) -> Option<jiff::Timestamp> {
        get_text(&self.item, name)?.parse().ok()
    }

    /// The error for an attempt to create an entity whose key this entity already has.
    pub fn conflict_error(&self, name: &str) -> Error {
        if self.is_live() {
            Error::Conflict {
                code: "exists",
                detail: format!("the {} `{name}` exists already", T::KIND),
            }
        } else {
            let detail = format!(
                "the {} `{name}` is still being deleted; try again in a few minutes",
                T::KIND
            );
            Error::Conflict {
                code: "being_deleted",
                detail,
            }
        }
    }

    /// The attributes that other tools stored in the item, with likely secrets masked.
    pub fn extra(&self) -> &Extra {
        &self.mapping.extra
    }

    /// Fills or clears `extra` in the entity's value, depending on whether the caller may see it.
    #[must_use]
    pub fn with_extra_shown(mut self, is_shown: bool) -> Self {
        *self.value.extra_mut() = if is_shown {
            self.mapping.extra.clone()
        } else {
            Extra::new()
        };
        self
    }

    /// The guarded attributes that would take effect if they were confirmed, and that nobody has
    /// declined.
    ///
    /// A retention is never listed. Only setting it through the API confirms it, because that
    /// starts the period in which the change can be undone.
    pub fn unconfirmed_attributes(&self) -> Vec<&'static str> {
        let would_take_effect = |name: &str| {
            let confirmed = self.with_confirmation(name, true);
            confirmed.is_some_and(|confirmed| !confirmed.mapping.extra.contains_key(name))
        };
        let needs_decision = |name: &&str| {
            *name != confirmed::RETENTION
                && !T::API_ONLY.contains(name)
                && self.mapping.extra.contains_key(*name)
                && !confirmed::is_recorded(&self.item, confirmed::DECLINED, name)
                && would_take_effect(name)
        };
        T::GUARDED.iter().copied().filter(needs_decision).collect()
    }

    /// Makes the next version, in which the attribute's current value is confirmed or declined.
    pub fn with_confirmation(&self, name: &str, is_confirmed: bool) -> Option<Self> {
        let map_name = if is_confirmed {
            confirmed::CONFIRMED
        } else {
            confirmed::DECLINED
        };
        let mut item = Item::clone(&self.item);
        confirmed::record_value(&mut item, map_name, name);
        item.insert(VERSION.into(), text(random_id()));
        Self::decode(item)
    }

    /// The actions that give the item a new version in a [`Write::update`].
    ///
    /// An item that gets its first version also gets its map of confirmed values, because its
    /// guarded attributes would otherwise be trusted. In that case the update needs
    /// [`Self::unchanged_condition`].
    pub fn version_updates(&self) -> Vec<UpdateAction> {
        let mut actions = Vec::new();
        if !self.has_version()
            && let Some(values) = self.item.get(confirmed::CONFIRMED)
        {
            actions.push(UpdateAction::set(confirmed::CONFIRMED, values.clone()));
        }
        actions.push(UpdateAction::set(VERSION, text(random_id())));
        actions
    }

    /// Whether Thingstead has written the item since another tool last replaced it.
    pub fn has_version(&self) -> bool {
        self.item.contains_key(VERSION)
    }
}

impl<T: Serialize> Serialize for Stored<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}
