//! Turns the attributes of a row into the fields of a reading.

use series::{Fields, Value, is_field_name};
use store::{Item, attribute::to_value, schema::Table};

/// The fields of a row. A nested map from another tool is flattened into dotted names, and a plain attribute of the
/// same name takes precedence. `altered` is set if some attribute cannot be shown as it is stored.
pub fn to_fields(item: Item, thing: &str, altered: &mut bool) -> Fields {
    let mut fields = Fields::new();
    let mut maps = Vec::new();
    for (name, attribute) in item {
        let is_metadata = name.starts_with('$')
            || Table::Metrics.spec().keys.names().any(|key| key == name)
            || (name == "thing" && attribute.as_s().is_ok_and(|named| named == thing));
        if !is_metadata {
            let value = to_value(attribute, altered);
            add_field(&mut fields, &mut maps, name, value, altered);
        }
    }
    maps.sort_by(|(a, _), (b, _)| a.cmp(b));
    while let Some((outer, map)) = maps.pop() {
        for (key, value) in map {
            let name = format!("{outer}.{key}");
            add_field(&mut fields, &mut maps, name, value, altered);
        }
    }
    fields
}

/// Adds a value to `fields`. A map is queued in `maps` instead, to be flattened later.
fn add_field(
    fields: &mut Fields,
    maps: &mut Vec<(String, Fields)>,
    name: String,
    value: Value,
    altered: &mut bool,
) {
    match value {
        Value::Null => {}
        Value::Map(map) => maps.push((name, map)),
        _ if !is_field_name(&name) || fields.contains_key(&name) => *altered = true,
        value => drop(fields.insert(name, value)),
    }
}
