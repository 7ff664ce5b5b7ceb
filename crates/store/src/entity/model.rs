//! The trait that a model implements, and how a model becomes the attributes of an item.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};
use series::{InputError, Value};

use crate::{Error, Item, Result, get_text, schema::Table};

/// The attribute that holds an entity's random id.
pub const ID: &str = "$id";
/// The attribute that holds an item's version. A version is random instead of a counter, so that a
/// write that the SDK sends twice can recognize its own result.
pub const VERSION: &str = "$version";
/// The attribute that marks an entity as deleted, until the worker has purged its data.
pub const DELETED: &str = "$deleted";
/// Entities are kept small because authorizing a request reads them, and DynamoDB charges by size.
const MAX_BYTES: usize = 32 * 1024;

/// A free-form JSON object.
pub type Attributes = serde_json::Map<String, serde_json::Value>;
/// The attributes of an item that are not properties of the entity, or whose values are not valid
/// for their property.
///
/// In the value that a [`Change`](super::Change) returns, a null entry removes that attribute, and
/// other entries are ignored.
pub type Extra = BTreeMap<String, Value>;

/// A model that is stored as one item, with one attribute for each property.
pub trait Entity: Serialize + DeserializeOwned + Clone + Send + Sync {
    const TABLE: Table;
    /// The entity's name in messages, such as "thing".
    const KIND: &'static str;
    /// The properties that a request cannot change.
    const IMMUTABLE_FIELDS: &'static [&'static str];
    /// The properties that take effect only if the API wrote their value or `thingstead init`
    /// confirmed it. The `confirmed` module explains why.
    const GUARDED: &'static [&'static str] = &[];
    /// The guarded properties that only the API can set, because other items must change with them.
    /// Release 0.1.0 had none of them, and `thingstead init` does not offer to confirm them.
    const API_ONLY: &'static [&'static str] = &[];

    /// The properties that release 0.1.0 did not have. Another tool's attribute of such a name is
    /// never overwritten, and a restore keeps it in `extra`.
    const LATER_PROPERTIES: &'static [&'static str] = &[];

    fn extra_mut(&mut self) -> &mut Extra;

    /// Converts an item that release 0.1.0 or another tool wrote to the current form, in memory.
    fn upgrade(_item: &mut Item) {}

    /// Validates the rules that the properties' types do not enforce.
    fn check(&self) -> Result<(), InputError> {
        Ok(())
    }
}

/// Converts the properties to attributes, without `extra` and without nulls.
pub(super) fn attributes<T: Entity>(value: &T) -> Result<Item> {
    let mut value = value.clone();
    value.extra_mut().clear();
    let mut item: Item = serde_dynamo::to_item(value).map_err(Error::storage)?;
    item.retain(|_, attribute| !attribute.is_null());
    Ok(item)
}

/// Validates the entity and its size, and converts it to attributes.
pub(super) fn encode<T: Entity>(value: &T) -> Result<Item> {
    value.check().map_err(|error| Error::Invalid(vec![error]))?;
    let encoded = attributes(value)?;
    // The domain's name does not count, so that a thing at the size limit can still be changed
    // after it is restored into a domain with a longer name.
    let domain_length = get_text(&encoded, "domain").map_or(0, str::len);
    let json_length = serde_json::to_vec(value).map_err(Error::storage)?.len();
    if json_length - domain_length > MAX_BYTES {
        return Err(Error::TooLarge(format!(
            "a {} takes at most 32 KiB as JSON",
            T::KIND
        )));
    }
    Ok(encoded)
}

/// Refuses a text that is longer than `max_chars` characters.
pub fn check_length(field: &str, text: Option<&str>, max_chars: usize) -> Result<(), InputError> {
    match text {
        Some(text) if text.chars().count() > max_chars => Err(InputError::for_field(
            field,
            format!("this has at most {max_chars} characters"),
        )),
        _ => Ok(()),
    }
}
