//! Maps an item's attributes to an entity's properties, and a change to the properties back.
//!
//! Other tools' scripts write the same items. So reading is lenient about spelling and types, and
//! writing touches only what changed, under the name and with the type that it is stored with.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::AttributeValue;
use series::{Number, Value};

use super::{Entity, Extra, confirmed, extra::masked};
use crate::{
    Error, Item, Key, Result,
    attribute::{from_value, to_value},
    text,
};

/// The properties that are also found under another case, or with `_`, `-` or a space in their name.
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

/// How the attributes of one item were read.
#[derive(Debug, Clone, Default)]
pub(super) struct AttributeMapping {
    /// The attribute of each property that is stored under another spelling.
    spellings: BTreeMap<String, String>,
    /// What is not shown as a property, masked. An entry of a map is named `ATTRIBUTE.ENTRY`.
    pub extra: Extra,
}

impl AttributeMapping {
    /// Returns `None` only if the item's key is no valid name.
    pub fn read<T: Entity>(item: &Item) -> Option<(T, Self)> {
        let mut mapping = Self::default();
        let keys = Key::from_item(T::TABLE, item).to_item();
        let mut names: Vec<&String> = item.keys().filter(|name| !name.starts_with('$')).collect();
        names.sort();

        let mut candidates = Item::new();
        for name in names {
            let spelled = property_of(name).filter(|property| {
                !item.contains_key(*property) && !mapping.spellings.contains_key(*property)
            });
            mapping
                .spellings
                .extend(spelled.map(|property| (property.to_owned(), name.clone())));
            let property = spelled.unwrap_or(name);
            let attribute = &item[name];
            if attribute.is_null() {
                continue;
            }
            if confirmed::awaits_confirmation::<T>(item, name) {
                mapping.extra.insert(name.clone(), masked(name, attribute));
            } else {
                candidates.insert(
                    property.to_owned(),
                    mapping.coerce(property, name, attribute),
                );
            }
        }
        if let Some(value) = deserialize(&candidates) {
            return Some((value, mapping));
        }

        let mut accepted = keys;
        deserialize::<T>(&accepted)?;
        for (property, attribute) in candidates {
            accepted.insert(property.clone(), attribute);
            if deserialize::<T>(&accepted).is_some() {
                continue;
            }
            accepted.remove(&property);
            let name = mapping.attribute_of(&property).to_owned();
            mapping.extra.retain(|entry, _| {
                item.contains_key(entry) || !entry.starts_with(&format!("{name}."))
            });
            mapping
                .extra
                .insert(name.clone(), masked(&name, &item[&name]));
            if property == "timezone" {
                // The default, UTC, would cut days at the wrong hour.
                accepted.insert(property.clone(), text(series::Zone::UNKNOWN));
                if deserialize::<T>(&accepted).is_none() {
                    accepted.remove(&property);
                }
            }
        }
        Some((deserialize(&accepted)?, mapping))
    }

    /// The name under which the item has that property, or would get it.
    pub fn attribute_of<'a>(&'a self, property: &'a str) -> &'a str {
        self.spellings
            .get(property)
            .map_or(property, String::as_str)
    }

    /// The attribute in the form that the property's type reads. Entries that have none go to `extra`.
    fn coerce(&mut self, property: &str, name: &str, attribute: &AttributeValue) -> AttributeValue {
        let (AttributeValue::M(entries), "labels" | "units" | "location") = (attribute, property)
        else {
            return without_rounding(attribute);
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
    pub fn write(&self, item: &mut Item, before: &Item, after: &Item) -> Result<()> {
        for property in before
            .keys()
            .filter(|property| !after.contains_key(*property))
        {
            item.remove(self.attribute_of(property));
            // Otherwise an attribute with another spelling would take the place of the removed one.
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
            if old.is_some_and(AttributeValue::is_m)
                && self.extra.contains_key(name)
                && item.contains_key(name)
            {
                let detail = format!(
                    "another tool stored something other than an object in `{name}`, which this change would erase; \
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

/// The property that an attribute such as `Name`, `time_zone` or `JoinedDate` stands for.
fn property_of(name: &str) -> Option<&'static str> {
    let folded = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    let folded = if folded == "joineddate" {
        "joined"
    } else {
        &folded
    };
    LENIENT_NAMES
        .into_iter()
        .find(|property| *property == folded)
}

/// Turns what JSON properties cannot hold into text: bytes, and numbers of more than 64 bits.
fn without_rounding(attribute: &AttributeValue) -> AttributeValue {
    match attribute {
        AttributeValue::N(number) if !fits_64_bits(number) => text(number),
        AttributeValue::L(list) => AttributeValue::L(list.iter().map(without_rounding).collect()),
        AttributeValue::M(map) => AttributeValue::M(
            map.iter()
                .map(|(key, entry)| (key.clone(), without_rounding(entry)))
                .collect(),
        ),
        AttributeValue::B(_)
        | AttributeValue::Bs(_)
        | AttributeValue::Ns(_)
        | AttributeValue::Ss(_) => {
            let value: Value = to_value(attribute.clone(), &mut false);
            without_rounding(&from_value(&value))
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

/// The stored attribute with the difference between `old` and `new` applied, entry by entry in maps.
fn merge(
    stored: Option<AttributeValue>,
    old: Option<&AttributeValue>,
    new: &AttributeValue,
) -> AttributeValue {
    let (Some(AttributeValue::M(mut stored)), Some(AttributeValue::M(old)), AttributeValue::M(new)) =
        (stored, old, new)
    else {
        return new.clone();
    };
    stored.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
    for (key, entry) in new
        .iter()
        .filter(|(key, entry)| old.get(*key) != Some(*entry))
    {
        let merged = merge(stored.remove(key), old.get(key), entry);
        stored.insert(key.clone(), merged);
    }
    AttributeValue::M(stored)
}
