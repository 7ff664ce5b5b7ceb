//! An entity together with the item that it is stored as.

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

/// Makes the next value from the stored one. It runs again if that changes meanwhile.
pub trait Change<T>: Fn(&Stored<T>) -> Result<T> + Send + Sync {}
impl<T, F: Fn(&Stored<T>) -> Result<T> + Send + Sync> Change<T> for F {}

/// An entity with the item that it came from.
#[derive(Debug, Clone)]
pub struct Stored<T> {
    pub value: T,
    pub item: Arc<Item>,
    mapping: Arc<AttributeMapping>,
}

impl<T: Entity> Stored<T> {
    pub fn new(value: T) -> Result<Self> {
        let mut item = encode(&value)?;
        item.extend([
            (ID.into(), text(random_id())),
            (VERSION.into(), text(random_id())),
        ]);
        confirmed::init_confirmed::<T>(&mut item);
        Ok(Self {
            value,
            item: Arc::new(item),
            mapping: Arc::default(),
        })
    }

    /// `None` only if its key is no valid name.
    pub fn decode(item: impl Into<Arc<Item>>) -> Option<Self> {
        let mut item: Arc<Item> = item.into();
        if confirmed::is_unmarked(&item) {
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

    /// The name under which the item has that property.
    pub fn attribute_of<'a>(&'a self, property: &'a str) -> &'a str {
        self.mapping.attribute_of(property)
    }

    /// What another tool stored for that property, if it does not read as one.
    pub fn unparsed_property(&self, property: &str) -> Option<&Value> {
        self.mapping.extra.get(self.attribute_of(property))
    }

    /// The same item, once the caller has made sense of an [unread](Self::unparsed_property) property.
    pub fn with_parsed_property(mut self, property: &str, value: T) -> Self {
        let name = self.attribute_of(property).to_owned();
        Arc::make_mut(&mut self.mapping).extra.remove(&name);
        Self { value, ..self }
    }

    /// Tells it from an earlier or later entity of the same name. Empty if another tool made the item.
    pub fn id(&self) -> &str {
        get_text(&self.item, ID).unwrap_or_default()
    }

    pub fn etag(&self) -> String {
        // Of the item's values, which are the same before and after DynamoDB has dropped spare zeros.
        let visible = self.item.iter().filter(|(name, _)| !name.starts_with('$'));
        // Secrets go in masked, or a viewer could test guesses against the tag.
        let shown = |name: &String, value: &AttributeValue| {
            self.mapping
                .extra
                .get(name)
                .cloned()
                .unwrap_or_else(|| to_value(value.clone(), &mut false))
        };
        let content: BTreeMap<_, _> = visible
            .map(|(name, value)| (name, shown(name, value)))
            .collect();
        let content = serde_json::to_vec(&content).unwrap_or_default();
        format!(
            "\"{}\"",
            hex::encode(
                &Sha256::new()
                    .chain_update(self.id())
                    .chain_update(content)
                    .finalize()[..10]
            )
        )
    }

    pub fn key(&self) -> Key {
        Key::from_item(T::TABLE, &self.item)
    }

    pub fn is_live(&self) -> bool {
        !self.item.contains_key(DELETED)
    }

    /// Holds while the item is as it was read.
    pub fn unchanged_condition(&self) -> Condition {
        match self.item.get(VERSION) {
            Some(version) => Condition::Equals(VERSION, version.clone()),
            None => Condition::All(vec![
                Condition::Exists(T::TABLE.spec().keys.partition),
                Condition::Missing(VERSION),
            ]),
        }
    }

    /// Holds while this entity, and not a later one of its name, exists and is not deleted.
    pub fn live_condition(&self) -> Condition {
        let same = self.item.get(ID).map_or(Condition::Missing(ID), |id| {
            Condition::Equals(ID, id.clone())
        });
        Condition::All(vec![
            Condition::Exists(T::TABLE.spec().keys.partition),
            same,
            Condition::Missing(DELETED),
        ])
    }

    /// Writes this version over `old`, or where nothing is.
    pub fn conditional_put(&self, old: Option<&Self>) -> Write {
        let before = old.map_or(
            Condition::Missing(T::TABLE.spec().keys.partition),
            Self::unchanged_condition,
        );
        Write::put(T::TABLE, Item::clone(&self.item))
            .when(Condition::Any(vec![before, self.unchanged_condition()]))
    }

    /// The next version. Attributes that the change does not touch stay exactly as they are.
    pub fn next_version(&self, mut value: T) -> Result<Self> {
        let mut item = Item::clone(&self.item);
        for (name, entry) in std::mem::take(value.extra_mut()) {
            if entry == Value::Null && self.mapping.extra.contains_key(&name) {
                extra::remove(&mut item, &name);
            }
        }
        let before = attributes(&self.value)?;
        let after = encode(&value)?;
        self.mapping.write(&mut item, &before, &after)?;
        confirmed::confirm_changes::<T>(&mut item, &before, &after);
        item.insert(VERSION.into(), text(random_id()));
        Self::decode(item).ok_or_else(|| Error::storage("a change made an entity unreadable"))
    }

    #[must_use]
    pub fn with_attribute(mut self, name: &str, value: AttributeValue) -> Self {
        Arc::make_mut(&mut self.item).insert(name.to_owned(), value);
        self
    }

    /// The next version, without one bookkeeping attribute.
    #[must_use]
    pub fn without(&self, attribute: &str) -> Self {
        let mut next = self.clone().with_attribute(VERSION, text(random_id()));
        Arc::make_mut(&mut next.item).remove(attribute);
        next
    }

    /// An instant that is kept in a bookkeeping attribute.
    pub fn time_attribute(&self, name: &str) -> Option<jiff::Timestamp> {
        get_text(&self.item, name)?.parse().ok()
    }

    /// The refusal of a create that found this in its place.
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
}

impl<T: Serialize> Serialize for Stored<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<T: Entity> Stored<T> {
    /// What other tools stored in the item, masked.
    pub fn extra(&self) -> &Extra {
        &self.mapping.extra
    }

    /// The entity as a caller is to see it, with `extra` if `is_shown`.
    #[must_use]
    pub fn with_extra_shown(mut self, is_shown: bool) -> Self {
        *self.value.extra_mut() = if is_shown {
            self.mapping.extra.clone()
        } else {
            Extra::new()
        };
        self
    }
}

impl<T: Entity> Stored<T> {
    /// The guarded attributes that would count if they were confirmed, and that nobody has declined.
    /// A retention is left out: only setting it through the API confirms it, which starts its undo period.
    pub fn unconfirmed_attributes(&self) -> Vec<&'static str> {
        let would_count = |name: &str| {
            let confirmed = self.with_confirmation(name, true);
            confirmed.is_some_and(|confirmed| !confirmed.mapping.extra.contains_key(name))
        };
        let is_open = |name: &&str| {
            self.mapping.extra.contains_key(*name)
                && !confirmed::is_listed(&self.item, confirmed::DECLINED, name)
                && would_count(name)
        };
        T::GUARDED
            .iter()
            .copied()
            .filter(|name| *name != confirmed::RETENTION)
            .filter(is_open)
            .collect()
    }

    /// The next version, in which the attribute's present value is confirmed or declined.
    pub fn with_confirmation(&self, name: &str, counts: bool) -> Option<Self> {
        let mut item = Item::clone(&self.item);
        confirmed::add_to(
            &mut item,
            if counts {
                confirmed::CONFIRMED
            } else {
                confirmed::DECLINED
            },
            name,
        );
        item.insert(VERSION.into(), text(random_id()));
        Self::decode(item)
    }

    /// The edits with which an update expression makes a new version. An item that gets its first
    /// version also gets its list, so the update must then be on condition of [`Self::unchanged_condition`].
    pub fn version_updates(&self) -> Vec<UpdateAction> {
        let list = self
            .item
            .get(confirmed::CONFIRMED)
            .filter(|_| !self.has_version());
        let list = list.map(|list| UpdateAction::set(confirmed::CONFIRMED, list.clone()));
        list.into_iter()
            .chain([UpdateAction::set(VERSION, text(random_id()))])
            .collect()
    }

    /// Whether Thingstead has written the item since another tool last replaced it.
    pub fn has_version(&self) -> bool {
        self.item.contains_key(VERSION)
    }
}
