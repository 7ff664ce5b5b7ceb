//! Converts JSON text to values. Unlike `serde_json::Value`, this keeps every digit of a number and
//! reports repeated keys.

use std::{collections::BTreeMap, fmt};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use series::{InputError, Value};

use crate::limits;

/// An object's unparsed members in their order, including repeated keys.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// An object's members in their order, with the values left unparsed.
pub fn members(object: &str) -> serde_json::Result<Vec<(String, &RawValue)>> {
    serde_json::from_str::<Members>(object).map(|members| members.0)
}

fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue, name: &str) -> Result<T, InputError> {
    serde_json::from_str(raw.get()).map_err(|error| InputError::for_field(name, error))
}

fn next_depth(depth: usize, name: &str) -> Result<usize, InputError> {
    if depth < limits::MAX_NESTING {
        Ok(depth + 1)
    } else {
        Err(InputError::for_field(
            name,
            format!("this is nested deeper than {} levels", limits::MAX_NESTING),
        ))
    }
}

/// Checks the depth of a long text in a single pass. Parsing reads the text again for each level,
/// which would be slow for a long text that is nested too deeply.
fn check_nesting(raw: &RawValue, name: &str, mut depth: usize) -> Result<(), InputError> {
    if raw.get().len() <= 4_096 {
        return Ok(());
    }
    let mut bytes = raw.get().bytes();
    let mut in_string = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !in_string => depth = next_depth(depth, name)?,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
    }
    Ok(())
}

fn join_names(outer: &str, key: String) -> String {
    if outer.is_empty() {
        key
    } else {
        format!("{outer}.{key}")
    }
}

/// Parses any JSON value without flattening it.
pub fn parse_exact(raw: &RawValue) -> Result<Value, InputError> {
    check_nesting(raw, "", 0)?;
    parse_value(raw, "", 0)
}

fn parse_value(raw: &RawValue, name: &str, depth: usize) -> Result<Value, InputError> {
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'n') => Value::Null,
        Some(b't') => Value::Bool(true),
        Some(b'f') => Value::Bool(false),
        Some(b'"') => Value::Text(parse(raw, name)?),
        Some(b'[') => {
            let depth = next_depth(depth, name)?;
            let elements = parse::<Vec<&RawValue>>(raw, name)?;
            Value::List(
                elements
                    .into_iter()
                    .map(|raw| parse_value(raw, name, depth))
                    .collect::<Result<_, _>>()?,
            )
        }
        Some(b'{') => {
            let depth = next_depth(depth, name)?;
            let mut map = BTreeMap::new();
            for (key, raw) in parse::<Members>(raw, name)?.0 {
                let inner = check_name_length(join_names(name, key.clone()))?;
                if key.is_empty() {
                    return Err(InputError::for_field(name, "a key cannot be empty"));
                }
                if map.insert(key, parse_value(raw, &inner, depth)?).is_some() {
                    return Err(InputError::for_field(&inner, "this key is given twice"));
                }
            }
            Value::Map(map)
        }
        _ => Value::Number(
            text.parse()
                .map_err(|error| InputError::for_field(name, error))?,
        ),
    })
}

fn check_name_length(name: String) -> Result<String, InputError> {
    if name.len() > limits::max_name_bytes(&name) {
        return Err(InputError::for_field(
            &name,
            format!("a name has at most {} bytes", limits::max_name_bytes(&name)),
        ));
    }
    Ok(name)
}

/// An object's values by name. Values in nested objects get names such as `a.b`.
pub fn flatten(raw: &RawValue) -> Result<BTreeMap<String, Value>, InputError> {
    let mut flat = BTreeMap::new();
    flatten_into(&mut flat, raw, "", 0, &mut Err)?;
    Ok(flat)
}

/// Like [`flatten`], but leaves out a value that cannot be stored and keeps the others, for senders
/// that never retry. The error for the first such value is added to `refused`.
pub fn flatten_storable(
    raw: &RawValue,
    refused: &mut Vec<InputError>,
) -> Result<BTreeMap<String, Value>, InputError> {
    let mut flat = BTreeMap::new();
    let mut first_refused = None;
    flatten_into(&mut flat, raw, "", 0, &mut |error| {
        first_refused.get_or_insert(error);
        Ok(())
    })?;
    refused.extend(first_refused);
    Ok(flat)
}

fn flatten_into(
    flat: &mut BTreeMap<String, Value>,
    raw: &RawValue,
    outer: &str,
    depth: usize,
    on_bad_value: &mut dyn FnMut(InputError) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let depth = next_depth(depth, outer)?;
    for (key, raw) in parse::<Members>(raw, outer)?.0 {
        let name = check_name_length(join_names(outer, key))?;
        if outer.is_empty() {
            check_nesting(raw, &name, depth)?;
        }
        if raw.get().starts_with('{') && !name.is_empty() {
            flatten_into(flat, raw, &name, depth, on_bad_value)?;
        } else if flat.contains_key(&name) {
            return Err(InputError::for_field(
                &name,
                "this name is given twice, counting nested objects as `a.b`",
            ));
        } else if flat.len() == limits::MAX_DEVICE_FIELDS {
            // This check only limits the work. The exact limit is checked later, because nulls do
            // not count as fields.
            return Err(InputError::new(format!(
                "a reading has at most {} fields, or {} in a device's protocol; send the \
                 rest in another reading",
                limits::MAX_FIELDS,
                limits::MAX_DEVICE_FIELDS
            )));
        } else {
            match parse_value(raw, &name, depth) {
                Ok(value) => drop(flat.insert(name, value)),
                Err(error) => on_bad_value(error)?,
            }
        }
    }
    Ok(())
}

#[test]
fn brackets_in_a_long_string_do_not_count_as_nesting() {
    let nested = |levels: usize| {
        let text = format!(
            r#"{{"v":{}"\"{}"{}}}"#,
            "[".repeat(levels),
            "[".repeat(5_000),
            "]".repeat(levels)
        );
        flatten(&RawValue::from_string(text).unwrap())
            .map(drop)
            .map_err(|error| error.detail)
    };
    assert_eq!(
        (nested(15), nested(16)),
        (Ok(()), Err("this is nested deeper than 16 levels".into()))
    );
}
