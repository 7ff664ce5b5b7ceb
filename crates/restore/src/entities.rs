//! Rebuilds the stored item of a domain, a thing or a user from the JSON that the API returned.

use aws_sdk_dynamodb::types::AttributeValue;
use serde_json::value::RawValue;
use series::{InputError, Value};
use store::{
    Attributes, Entity, Error, Item, Result, Stored, attribute::from_value, entity::extra::MASK,
};

use crate::json::{self, Members};

/// Properties that describe an entity and do not affect its behaviour. They are copied without the
/// checks and size limits for new input.
const DESCRIPTIVE: [&str; 8] = [
    "name",
    "labels",
    "attributes",
    "units",
    "location",
    "email",
    "preferences",
    "joined",
];

/// Builds an entity's item from its saved JSON.
///
/// `create` checks the settings and makes the first version of the item. `overrides` replace the
/// saved settings of the same name. The descriptive properties and `extra` are added afterwards.
pub(crate) fn rebuild<T: Entity>(
    saved: &RawValue,
    overrides: &[(&str, serde_json::Value)],
    create: impl FnOnce(T) -> Result<Stored<T>>,
) -> Result<Stored<T>> {
    let mut members: Members = json::parse_part(saved, T::KIND)?;
    members.retain(|_, raw| raw.get() != "null");
    let extra = members.remove("extra");
    let descriptive: Members = members
        .extract_if(.., |name, _| DESCRIPTIVE.contains(&name.as_str()))
        .collect();

    let mut entity = create(parse_settings(members, overrides)?)?;
    for (name, raw) in descriptive {
        entity = with_property(&entity, &name, &json::parse_exact(raw, &name)?)?;
    }
    match extra {
        Some(extra) => with_all_extra(entity, json::parse_part(extra, "extra")?),
        None => Ok(entity),
    }
}

fn parse_settings<T: Entity>(
    members: Members,
    overrides: &[(&str, serde_json::Value)],
) -> Result<T> {
    let mut settings = Attributes::new();
    for (name, raw) in members {
        let value = json::parse_part(raw, &name)?;
        settings.insert(name, value);
    }
    for (name, value) in overrides {
        settings.insert((*name).to_owned(), value.clone());
    }
    serde_json::from_value(settings.into())
        .map_err(|error| Error::Invalid(vec![InputError::new(error)]))
}

/// Sets a descriptive property. Fails if the model cannot decode the value, in which case the value
/// would show up under `extra`.
fn with_property<T: Entity>(entity: &Stored<T>, name: &str, value: &Value) -> Result<Stored<T>> {
    let item = entity.clone().with_attribute(name, from_value(value)).item;
    Stored::<T>::decode(item)
        .filter(|decoded| !decoded.extra().contains_key(name))
        .ok_or_else(|| Error::invalid(name, format!("a {} cannot have this value", T::KIND)))
}

/// Adds the attributes that other tools had stored on the entity.
fn with_all_extra<T: Entity>(mut entity: Stored<T>, extra: Members) -> Result<Stored<T>> {
    for (name, raw) in extra {
        // Names that start with `$` are Thingstead's internal attributes.
        if name.starts_with('$') {
            continue;
        }
        let Some(value) = without_masked(json::parse_exact(raw, &name)?) else {
            continue;
        };
        // Keep the attribute only if it stays in `extra`. Another tool's attribute must not become
        // a setting by being restored, even if a setting of its name has been added since the backup.
        if let Some(extended) = with_extra(&entity, &name, &value)
            && extended.extra().contains_key(&name)
        {
            entity = extended;
        } else if T::LATER_PROPERTIES.contains(&name.as_str())
            && !entity.item.contains_key(&name)
            && let Some(extended) = entity.with_foreign_attribute(&name, from_value(&value))
        {
            entity = extended;
        }
    }
    Ok(entity)
}

/// Removes masked secrets. The API shows a mask in place of a secret, so the backup does not have
/// the real value.
fn without_masked(value: Value) -> Option<Value> {
    Some(match value {
        Value::Text(text) if text == MASK => return None,
        Value::List(list) => Value::List(list.into_iter().filter_map(without_masked).collect()),
        Value::Map(map) => Value::Map(
            map.into_iter()
                .filter_map(|(key, entry)| Some((key, without_masked(entry)?)))
                .collect(),
        ),
        other => other,
    })
}

/// Adds one entry of `extra`. `name` is either an attribute, or has a form such as `labels.KEY` for
/// an entry of a map property that the model could not decode.
fn with_extra<T: Entity>(entity: &Stored<T>, name: &str, value: &Value) -> Option<Stored<T>> {
    let mut item = Item::clone(&entity.item);
    if let Some((property @ ("labels" | "units" | "location"), key)) = name.split_once('.')
        && let Some(AttributeValue::M(entries)) = item.get_mut(property)
    {
        entries.insert(key.to_owned(), from_value(value));
    } else {
        item.insert(name.to_owned(), from_value(value));
    }
    Stored::decode(item)
}
