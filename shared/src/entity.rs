//! What users, domains, memberships and things have in common: an identity, a version, a mark of
//! deletion, and items that other tools may have written.

pub(crate) mod confirmed;
pub(crate) mod extra;
mod mapping;

use std::{collections::BTreeMap, sync::Arc};

use aws_sdk_dynamodb::types::AttributeValue;
use serde::{Serialize, de::DeserializeOwned};
use series::{Flaw, Value};
use sha2::{Digest, Sha256};

use self::mapping::Mapping;
use crate::{
    Error, Result, Store,
    jobs::{self, Task},
    metrics::attribute::to_value,
    random_id,
    schema::Table,
    store::{Backoff, Condition, Item, Key, Write, text, text_of},
};

pub(crate) const ID: &str = "$id";
/// Random, not a counter, so that a write can recognise itself when the SDK sends it again.
pub(crate) const VERSION: &str = "$version";
pub(crate) const DELETED: &str = "$deleted";
/// Entities are read to authorise requests, and DynamoDB charges by size.
const MOST_BYTES: usize = 32 * 1024;

/// Free-form JSON.
pub type Attributes = serde_json::Map<String, serde_json::Value>;
/// Attributes of the item that are no property of the entity, or do not read as one. In the value that
/// a [`Change`] returns, a null entry removes that attribute, and other entries mean nothing.
pub type Extra = BTreeMap<String, Value>;

pub trait Entity: Serialize + DeserializeOwned + Clone + Send + Sync {
    const TABLE: Table;
    const KIND: &'static str;
    /// Properties that no request changes.
    const FIXED: &'static [&'static str];

    fn extra(&mut self) -> &mut Extra;

    /// The rules that its types do not hold.
    fn check(&self) -> Result<(), Flaw> {
        Ok(())
    }
}

/// Makes the next value from the stored one. It runs again if that changes meanwhile.
pub trait Change<T>: Fn(&Stored<T>) -> Result<T> + Send + Sync {}
impl<T, F: Fn(&Stored<T>) -> Result<T> + Send + Sync> Change<T> for F {}

/// An entity with the item that it came from.
#[derive(Debug, Clone)]
pub struct Stored<T> {
    pub value: T,
    pub(crate) item: Arc<Item>,
    mapping: Arc<Mapping>,
}

impl<T: Entity> Stored<T> {
    pub(crate) fn new(value: T) -> Result<Self> {
        let mut item = encode(&value)?;
        item.extend([(ID.into(), text(random_id())), (VERSION.into(), text(random_id()))]);
        confirmed::mark(T::TABLE, &mut item);
        Ok(Self { value, item: Arc::new(item), mapping: Arc::default() })
    }

    /// `None` only if its key is no valid name.
    pub(crate) fn decode(item: impl Into<Arc<Item>>) -> Option<Self> {
        let mut item: Arc<Item> = item.into();
        if confirmed::is_unmarked(&item) {
            upgrade(T::TABLE, Arc::make_mut(&mut item));
        }
        let (value, mapping) = Mapping::read(&item)?;
        Some(Self { value, item, mapping: Arc::new(mapping) })
    }

    /// The name under which the item has that property.
    pub(crate) fn attribute_of<'a>(&'a self, property: &'a str) -> &'a str {
        self.mapping.attribute_of(property)
    }

    /// What another tool stored for that property, if it does not read as one.
    pub(crate) fn unread(&self, property: &str) -> Option<&Value> {
        self.mapping.extra.get(self.attribute_of(property))
    }

    /// The same item, once the caller has made sense of an [unread](Self::unread) property.
    pub(crate) fn read_as(mut self, property: &str, value: T) -> Self {
        let name = self.attribute_of(property).to_owned();
        Arc::make_mut(&mut self.mapping).extra.remove(&name);
        Self { value, ..self }
    }

    /// Tells it from an earlier or later entity of the same name. Empty if another tool made the item.
    pub fn id(&self) -> &str {
        text_of(&self.item, ID).unwrap_or_default()
    }

    pub fn etag(&self) -> String {
        // Of the item's values, which are the same before and after DynamoDB has dropped spare zeros.
        let visible = self.item.iter().filter(|(name, _)| !name.starts_with('$'));
        // Secrets go in masked, or a viewer could test guesses against the tag.
        let shown = |name: &String, value: &AttributeValue| {
            self.mapping.extra.get(name).cloned().unwrap_or_else(|| to_value(value.clone(), &mut false))
        };
        let content: BTreeMap<_, _> = visible.map(|(name, value)| (name, shown(name, value))).collect();
        let content = serde_json::to_vec(&content).unwrap_or_default();
        format!("\"{}\"", hex::encode(&Sha256::new().chain_update(self.id()).chain_update(content).finalize()[..10]))
    }

    pub(crate) fn key(&self) -> Key {
        Key::of(T::TABLE, &self.item)
    }

    pub(crate) fn is_live(&self) -> bool {
        !self.item.contains_key(DELETED)
    }

    /// Holds while the item is as it was read.
    pub(crate) fn unchanged(&self) -> Condition {
        match self.item.get(VERSION) {
            Some(version) => Condition::Equals(VERSION, version.clone()),
            None => {
                Condition::All(vec![Condition::Exists(T::TABLE.spec().keys.partition), Condition::Missing(VERSION)])
            }
        }
    }

    /// Holds while this entity, and not a later one of its name, exists and is not deleted.
    pub(crate) fn still_live(&self) -> Condition {
        let same = self.item.get(ID).map_or(Condition::Missing(ID), |id| Condition::Equals(ID, id.clone()));
        Condition::All(vec![Condition::Exists(T::TABLE.spec().keys.partition), same, Condition::Missing(DELETED)])
    }

    /// Writes this version over `old`, or where nothing is.
    pub(crate) fn put_over(&self, old: Option<&Self>) -> Write {
        let before = old.map_or(Condition::Missing(T::TABLE.spec().keys.partition), Self::unchanged);
        Write::put(T::TABLE, Item::clone(&self.item)).when(Condition::Any(vec![before, self.unchanged()]))
    }

    /// The next version. Attributes that the change does not touch stay exactly as they are.
    pub(crate) fn changed(&self, mut value: T) -> Result<Self> {
        let mut item = Item::clone(&self.item);
        for (name, entry) in std::mem::take(value.extra()) {
            if entry == Value::Null && self.mapping.extra.contains_key(&name) {
                extra::remove(&mut item, &name);
            }
        }
        let before = attributes(&self.value)?;
        let after = encode(&value)?;
        self.mapping.write(&mut item, &before, &after)?;
        confirmed::confirm_changes(T::TABLE, &mut item, &before, &after);
        item.insert(VERSION.into(), text(random_id()));
        Self::decode(item).ok_or_else(|| Error::storage("a change made an entity unreadable"))
    }

    #[must_use]
    pub(crate) fn with(mut self, name: &str, value: AttributeValue) -> Self {
        Arc::make_mut(&mut self.item).insert(name.to_owned(), value);
        self
    }

    /// An instant that is kept in a bookkeeping attribute.
    pub(crate) fn time(&self, name: &str) -> Option<jiff::Timestamp> {
        text_of(&self.item, name)?.parse().ok()
    }

    /// The writes that mark it as deleted and queue its purge.
    pub(crate) fn doom(&self, store: &Store, purge: &Task) -> Result<Vec<Write>> {
        let marked = self.clone().with(DELETED, text(store.now())).with(VERSION, text(random_id()));
        Ok(vec![marked.put_over(Some(self)), jobs::queue(purge, store.now())?])
    }

    /// The refusal of a create that found this in its place.
    pub(crate) fn in_the_way(&self, name: &str) -> Error {
        if self.is_live() {
            Error::Conflict { code: "exists", detail: format!("the {} `{name}` exists already", T::KIND) }
        } else {
            let detail = format!("the {} `{name}` is still being deleted; try again in a few minutes", T::KIND);
            Error::Conflict { code: "being_deleted", detail }
        }
    }
}

impl<T: Serialize> Serialize for Stored<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

/// Brings an item that has no list of confirmed values up to date, in memory. Its next write stores that.
fn upgrade(table: Table, item: &mut Item) {
    // Release 0.1.0 left another tool's role word in place when an admin made that member a viewer.
    let was_changed_by_admin = table == Table::Memberships && item.contains_key(VERSION) && !item.contains_key(ID);
    if was_changed_by_admin && !matches!(text_of(item, "role"), Some("responder" | "editor" | "admin")) {
        item.insert("role".into(), text("viewer"));
    }
    confirmed::mark(table, item);
}

fn attributes<T: Entity>(value: &T) -> Result<Item> {
    let mut value = value.clone();
    value.extra().clear();
    let mut item: Item = serde_dynamo::to_item(value).map_err(Error::storage)?;
    item.retain(|_, attribute| !attribute.is_null());
    Ok(item)
}

fn encode<T: Entity>(value: &T) -> Result<Item> {
    value.check().map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let encoded = attributes(value)?;
    // A thing of the largest size must stay changeable when it is restored under a longer domain name.
    let domain_length = text_of(&encoded, "domain").map_or(0, str::len);
    if serde_json::to_vec(value).map_err(Error::storage)?.len() - domain_length > MOST_BYTES {
        return Err(Error::TooLarge(format!("a {} takes at most 32 KiB as JSON", T::KIND)));
    }
    Ok(encoded)
}

pub(crate) fn check_length(field: &str, text: Option<&str>, most: usize) -> Result<(), Flaw> {
    match text {
        Some(text) if text.chars().count() > most => {
            Err(Flaw::of(field, format!("this has at most {most} characters")))
        }
        _ => Ok(()),
    }
}

/// A consistent read that also finds what is marked as deleted.
pub(crate) async fn find<T: Entity>(store: &Store, key: &Key) -> Result<Option<Stored<T>>> {
    Ok(store.get(key).await?.and_then(Stored::decode))
}

pub(crate) async fn load<T: Entity>(store: &Store, key: &Key) -> Result<Stored<T>> {
    find(store, key).await?.filter(Stored::is_live).ok_or(Error::NotFound(T::KIND))
}

pub(crate) async fn create<T: Entity>(store: &Store, new: Stored<T>) -> Result<Stored<T>> {
    let mut backoff = Backoff::default();
    while !store.write(new.put_over(None)).await? {
        let key = new.key();
        if let Some(old) = find::<T>(store, &key).await? {
            return Err(old.in_the_way(&key.partition));
        }
        backoff.wait().await?;
    }
    Ok(new)
}

/// `complete` can amend the next version, and returns what must be written along with it.
pub(crate) async fn update<T: Entity>(
    store: &Store,
    key: &Key,
    change: impl Change<T>,
    complete: impl Fn(&Stored<T>, &mut Stored<T>) -> Result<Vec<Write>>,
) -> Result<Stored<T>> {
    let mut backoff = Backoff::default();
    loop {
        let old = load(store, key).await?;
        // With `extra`, so that the audit log tells of a removal from it.
        let mut new = old.changed(change(&old)?)?.showing_extra(true);
        let mut writes = complete(&old.clone().showing_extra(true), &mut new)?;
        writes.push(new.put_over(Some(&old)));
        if store.commit(writes).await? {
            return Ok(new.showing_extra(false));
        }
        backoff.wait().await?;
    }
}
