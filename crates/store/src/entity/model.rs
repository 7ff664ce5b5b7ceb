//! The trait that a model implements, and how a model becomes the attributes of an item.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};
use series::{InputError, Value};

use crate::{Error, Item, Result, get_text, schema::Table};

pub const ID: &str = "$id";
/// Random, not a counter, so that a write can recognise itself when the SDK sends it again.
pub const VERSION: &str = "$version";
pub const DELETED: &str = "$deleted";
/// Entities are read to authorise requests, and DynamoDB charges by size.
const MAX_BYTES: usize = 32 * 1024;

/// Free-form JSON.
pub type Attributes = serde_json::Map<String, serde_json::Value>;
/// Attributes of the item that are no property of the entity, or do not read as one. In the value that
/// a [`Change`] returns, a null entry removes that attribute, and other entries mean nothing.
pub type Extra = BTreeMap<String, Value>;

pub trait Entity: Serialize + DeserializeOwned + Clone + Send + Sync {
    const TABLE: Table;
    const KIND: &'static str;
    /// Properties that no request changes.
    const IMMUTABLE_FIELDS: &'static [&'static str];
    /// Properties that count only with a value that the API wrote or `thingstead init` confirmed. See [`confirmed`].
    const GUARDED: &'static [&'static str] = &[];

    fn extra_mut(&mut self) -> &mut Extra;

    /// Corrects, in memory, an item that release 0.1.0 or another tool wrote.
    fn upgrade(_item: &mut Item) {}

    /// The rules that its types do not hold.
    fn check(&self) -> Result<(), InputError> {
        Ok(())
    }
}

pub(super) fn attributes<T: Entity>(value: &T) -> Result<Item> {
    let mut value = value.clone();
    value.extra_mut().clear();
    let mut item: Item = serde_dynamo::to_item(value).map_err(Error::storage)?;
    item.retain(|_, attribute| !attribute.is_null());
    Ok(item)
}

pub(super) fn encode<T: Entity>(value: &T) -> Result<Item> {
    value.check().map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let encoded = attributes(value)?;
    // A thing of the largest size must stay changeable when it is restored under a longer domain name.
    let domain_length = get_text(&encoded, "domain").map_or(0, str::len);
    if serde_json::to_vec(value).map_err(Error::storage)?.len() - domain_length > MAX_BYTES {
        return Err(Error::TooLarge(format!(
            "a {} takes at most 32 KiB as JSON",
            T::KIND
        )));
    }
    Ok(encoded)
}

pub fn check_length(field: &str, text: Option<&str>, most: usize) -> Result<(), InputError> {
    match text {
        Some(text) if text.chars().count() > most => Err(InputError::for_field(
            field,
            format!("this has at most {most} characters"),
        )),
        _ => Ok(()),
    }
}
