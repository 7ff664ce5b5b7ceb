//! Maps an item's attributes to an entity's properties, and maps changes of the properties back.
//!
//! Other tools write the same items. So reading is lenient about names and types, and writing
//! touches only the values that changed, under the attribute names that the item already uses.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::AttributeValue;
use series::{Number, Value};

use super::{Entity, Extra, confirmed, extra::masked};
use crate::{
    Error, Item, Key, Result,
    attribute::{from_value, to_value},
    text,
};

/// The properties whose attribute may differ in case, or may have `_`, `-` or a space in its name.
const LENIENT_NAMES: [&str; 10] = [
    "name",
    "email",
    "preferences",
    "joined",
    "timezone",
    "labels",
    "attributes",
    "units",
    "location",
    "role",
];

/// How the attributes of one item map to the entity's properties.
#[derive(Debug, Clone, Default)]
pub(super) struct AttributeMapping {
    /// The attribute name of each property that is stored under a different spelling.
    spellings: BTreeMap<String, String>,
    /// The attributes that did not become properties, with likely secrets masked. An entry of a map
    /// is named `ATTRIBUTE.ENTRY`.
    pub extra: Extra,
}

impl AttributeMapping {
    /// Reads an entity from its item. Returns `None` only if the item's key is not a valid name.
    pub fn read<T: Entity>(item: &Item) -> Option<(T, Self)> {
        let mut mapping = Self::default();
        let candidates = mapping.candidate_properties::<T>(item);
        let value = match deserialize(&candidates) {
            Some(value) => value,
            None => mapping.read_valid_properties(item, candidates)?,
        };
        Some((value, mapping))
    }

    /// Returns the item's attributes under their property names. Unconfirmed attributes go to
    /// `extra` instead.
    fn candidate_properties<T: Entity>(&mut self, item: &Item) -> Item {
        let mut names: Vec<&String> = item.keys().filter(|name| !name.starts_with('$')).collect();
        // Sort, so that the same attribute wins each time if a property has several spellings.
        names.sort();

        let mut candidates = Item::new();
        for name in names {
            let respelled = property_of(name).filter(|property| {
                !item.contains_key(*property) && !self.spellings.contains_key(*property)
            });
            if let Some(property) = respelled {
                self.spellings.insert(property.to_owned(), name.clone());
            }
            let property = respelled.unwrap_or(name);
            let attribute = &item[name];
            if attribute.is_null() {
                continue;
            }
            let is_foreign = confirmed::is_recorded(item, confirmed::FOREIGN, name);
            if is_foreign || confirmed::awaits_confirmation::<T>(item, name) {
                self.extra.insert(name.clone(), masked(name, attribute));
            } else {
                candidates.insert(property.to_owned(), self.coerce(property, name, attribute));
            }
        }
        candidates
    }

    /// Starts from the key and adds one candidate at a time. A candidate with which the entity does
    /// not deserialize goes to `extra`.
    fn read_valid_properties<T: Entity>(&mut self, item: &Item, candidates: Item) -> Option<T> {
        let mut accepted = Key::from_item(T::TABLE, item).to_item();
        deserialize::<T>(&accepted)?;
        for (property, attribute) in candidates {
            if try_accept::<T>(&mut accepted, &property, attribute) {
                continue;
            }
            self.move_to_extra(item, &property);
            if property == "timezone" {
                // Mark the zone as unknown, because the default of UTC would start days at the
                // wrong hour.
                try_accept::<T>(&mut accepted, &property, text(series::Zone::UNKNOWN));
            }
        }
        deserialize(&accepted)
    }

    /// Puts the property's whole attribute into `extra`, in place of any entries of it that are
    /// already there.
    fn move_to_extra(&mut self, item: &Item, property: &str) {
        let name = self.attribute_of(property).to_owned();
        let entry_prefix = format!("{name}.");
        self.extra
            .retain(|entry, _| item.contains_key(entry) || !entry.starts_with(&entry_prefix));
        let value = masked(&name, &item[&name]);
        self.extra.insert(name, value);
    }

    /// The name of the attribute that stores `property`, or that would store it.
    pub fn attribute_of<'a>(&'a self, property: &'a str) -> &'a str {
        self.spellings
            .get(property)
            .map_or(property, String::as_str)
    }

    /// Converts the attribute to the form that the property's type expects. Map entries that cannot
    /// be converted go to `extra`.
    fn coerce(&mut self, property: &str, name: &str, attribute: &AttributeValue) -> AttributeValue {
        let has_typed_entries = matches!(property, "labels" | "units" | "location");
        let entries = match attribute {
            AttributeValue::M(entries) if has_typed_entries => entries,
            _ => return to_json_compatible(attribute),
        };
        let mut readable = Item::new();
        for (key, entry) in entries {
            let coerced = match (property, entry) {
                ("location", AttributeValue::N(_)) if key == "lat" || key == "lon" => {
                    Some(entry.clone())
                }
                ("location", _) => None,
                (_, AttributeValue::S(_)) => Some(entry.clone()),
                (_, AttributeValue::N(number)) => Some(text(number)),
                (_, AttributeValue::Bool(flag)) => Some(text(flag)),
                _ => None,
            };
            if let Some(coerced) = coerced {
                readable.insert(key.clone(), coerced);
            } else if !entry.is_null() {
                self.extra
                    .insert(format!("{name}.{key}"), masked(key, entry));
            }
        }
        AttributeValue::M(readable)
    }

    /// Applies to `item` the difference between two versions of its properties.
    pub fn write<T: Entity>(&self, item: &mut Item, before: &Item, after: &Item) -> Result<()> {
        for property in before
            .keys()
            .filter(|property| !after.contains_key(*property))
        {
            item.remove(self.attribute_of(property));
            // Store a null, or an attribute with a different spelling would replace the removed
            // attribute at the next read.
            if item
                .keys()
                .any(|name| property_of(name) == Some(property.as_str()))
            {
                item.insert(property.clone(), AttributeValue::Null(true));
            }
        }
        for (property, new) in after
            .iter()
            .filter(|(property, new)| before.get(*property) != Some(*new))
        {
            let name = self.attribute_of(property);
            let old = before.get(property);
            let is_later = T::LATER_PROPERTIES.contains(&name);
            if (is_later || old.is_some_and(AttributeValue::is_m))
                && self.extra.contains_key(name)
                && item.contains_key(name)
            {
                let stored = if is_later {
                    "a value of its own"
                } else {
                    "something other than an object"
                };
                let detail = format!(
                    "another tool stored {stored} in `{name}`, which this change would erase; \
                     an admin can remove it by setting `extra.{name}` to null"
                );
                return Err(Error::invalid(property, detail));
            }
            let merged = merge(item.remove(name), old, new);
            item.insert(name.to_owned(), merged);
        }
        Ok(())
    }
}

fn deserialize<T: Entity>(attributes: &Item) -> Option<T> {
    serde_dynamo::from_item(attributes.clone()).ok()
}

/// Adds the property to `accepted` if the entity still deserializes with it. Returns whether it was
/// added.
fn try_accept<T: Entity>(accepted: &mut Item, property: &str, attribute: AttributeValue) -> bool {
    accepted.insert(property.to_owned(), attribute);
    let is_valid = deserialize::<T>(accepted).is_some();
    if !is_valid {
        accepted.remove(property);
    }
    is_valid
}

/// The property that an attribute such as `Name`, `time_zone` or `JoinedDate` stands for.
fn property_of(name: &str) -> Option<&'static str> {
    let normalized = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    let normalized = if normalized == "joineddate" {
        "joined"
    } else {
        &normalized
    };
    LENIENT_NAMES
        .into_iter()
        .find(|property| *property == normalized)
}

/// Converts what a JSON property cannot hold. Sets become lists. Binary data, and numbers that need
/// more than 64 bits, become text.
fn to_json_compatible(attribute: &AttributeValue) -> AttributeValue {
    match attribute {
        AttributeValue::N(number) if !fits_64_bits(number) => text(number),
        AttributeValue::L(list) => AttributeValue::L(list.iter().map(to_json_compatible).collect()),
        AttributeValue::M(map) => AttributeValue::M(
            map.iter()
                .map(|(key, entry)| (key.clone(), to_json_compatible(entry)))
                .collect(),
        ),
        AttributeValue::B(_)
        | AttributeValue::Bs(_)
        | AttributeValue::Ns(_)
        | AttributeValue::Ss(_) => {
            let value: Value = to_value(attribute.clone(), &mut false);
            to_json_compatible(&from_value(&value))
        }
        other => other.clone(),
    }
}

fn fits_64_bits(number: &str) -> bool {
    let survives_as_double =
        |double: f64| double.to_string().parse::<Number>() == number.parse::<Number>();
    number.parse::<i64>().is_ok()
        || number.parse::<u64>().is_ok()
        || number.parse().is_ok_and(survives_as_double)
}

/// Applies the difference between `old` and `new` to the stored attribute. Maps are merged entry by
/// entry, so that unchanged entries keep their stored form.
fn merge(
    stored: Option<AttributeValue>,
    old: Option<&AttributeValue>,
    new: &AttributeValue,
) -> AttributeValue {
    match (stored, old, new) {
        (Some(AttributeValue::M(stored)), Some(AttributeValue::M(old)), AttributeValue::M(new)) => {
            AttributeValue::M(merge_maps(stored, old, new))
        }
        _ => new.clone(),
    }
}

fn merge_maps(mut stored: Item, old: &Item, new: &Item) -> Item {
    stored.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
    for (key, entry) in new
        .iter()
        .filter(|(key, entry)| old.get(*key) != Some(*entry))
    {
        let merged = merge(stored.remove(key), old.get(key), entry);
        stored.insert(key.clone(), merged);
    }
    stored
}
