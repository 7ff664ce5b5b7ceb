//! Rebuilds the item of a domain, a thing or a user from the JSON that the API showed for it.

use aws_sdk_dynamodb::types::AttributeValue;
use serde_json::value::RawValue;
use series::{InputError, Value};
use store::{
    Attributes, Entity, Error, Item, Result, Stored, attribute::from_value, entity::extra::MASK,
};

use crate::json::{self, Members};

/// Properties that describe an entity and set nothing. They are copied whatever their size and content.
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

/// `create` makes the first version from the entity's settings, of which `fixed` take the place of the saved ones.
pub(crate) fn rebuild<T: Entity>(
    saved: &RawValue,
    fixed: &[(&str, serde_json::Value)],
    create: impl FnOnce(T) -> Result<Stored<T>>,
) -> Result<Stored<T>> {
    let mut members: Members = json::read(saved, T::KIND)?;
    members.retain(|_, raw| raw.get() != "null");
    let extra = members.remove("extra");
    let descriptive: Members = members
        .extract_if(.., |name, _| DESCRIPTIVE.contains(&name.as_str()))
        .collect();

    let mut settings = Attributes::new();
    for (name, raw) in members {
        let value = json::read(raw, &name)?;
        settings.insert(name, value);
    }
    settings.extend(
        fixed
            .iter()
            .map(|(name, value)| ((*name).to_owned(), value.clone())),
    );
    let settings = serde_json::from_value(settings.into())
        .map_err(|error| Error::Invalid(vec![InputError::new(error)]))?;
    let mut entity = create(settings)?;

    for (name, raw) in descriptive {
        entity = with_attribute(&entity, &name, &json::exact(raw, &name)?)?;
        if entity.extra().contains_key(&name) {
            return Err(Error::invalid(
                &name,
                format!("a {} cannot have this value", T::KIND),
            ));
        }
    }
    let extra: Option<Members> = extra.map(|raw| json::read(raw, "extra")).transpose()?;
    for (name, raw) in extra
        .into_iter()
        .flatten()
        .filter(|(name, _)| !name.starts_with('$'))
    {
        let Some(value) = without_masked(json::exact(raw, &name)?) else {
            continue;
        };
        let widened = with_extra(&entity, &name, &value);
        // Another tool's attribute must not become a setting by being restored.
        if let Some(widened) = widened.filter(|widened| widened.extra().contains_key(&name)) {
            entity = widened;
        }
    }
    Ok(entity)
}

/// The API shows a mask in place of a secret, and a backup has no more than that.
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

/// `extra` names an attribute, or as `labels.KEY` an entry of a property that does not read as one.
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

fn with_attribute<T: Entity>(entity: &Stored<T>, name: &str, value: &Value) -> Result<Stored<T>> {
    let item = entity.clone().with_attribute(name, from_value(value)).item;
    Stored::decode(item)
        .ok_or_else(|| Error::invalid(name, format!("a {} cannot have this value", T::KIND)))
}
