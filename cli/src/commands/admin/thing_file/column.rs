//! What each column of a file of things stands for, and how a cell becomes a property.

use formats::table::{is_missing_number, strip_apostrophe};
use serde_json::{Value, json};

const SECRET_ENDINGS: [&str; 7] = [
    "token",
    "password",
    "secret",
    "apikey",
    "appkey",
    "nwkkey",
    "privatekey",
];
const SECRET_REFUSAL: &str = "seems to be a secret, and any viewer can read labels; remove the column, or call it \
    `labels.NAME` if it is none. `thingstead key create --adopt` takes on a device's token";
const JSON_REFUSAL: &str =
    "is not JSON; write a number as 1234.5, and put an apostrophe before text";

/// The start of the name of a column whose cells are JSON, and not text.
pub const JSON_ATTRIBUTES: &str = "attributes_json";

/// The property that a column sets. The names of properties are matched in any letter case.
pub enum Column {
    Unnamed,
    Secret,
    Disabled,
    Aliases,
    Text(&'static str),
    Location(&'static str),
    /// A key of `labels` or `units`.
    Member(&'static str, String),
    Attribute {
        key: String,
        is_json: bool,
    },
}

impl Column {
    pub fn named(name: &str) -> Self {
        let (group, key) = name.split_once(['.', ':']).unwrap_or(("", name));
        // An export writes these groups, and its keys are exact even if they have spaces around them.
        let is_exact = ["labels", "units", "attributes", JSON_ATTRIBUTES].contains(&group)
            && name[group.len()..].starts_with('.');
        let own_key = if is_exact { key } else { key.trim() }.to_owned();
        let group = group.trim().to_lowercase().replace([' ', '-'], "_");
        match (
            group.trim_end_matches('s'),
            key.trim().to_lowercase().as_str(),
        ) {
            ("", "") => Self::Unnamed,
            ("", "name") => Self::Text("name"),
            ("", "retention") => Self::Text("retention"),
            ("", "disabled") => Self::Disabled,
            ("", "aliases") => Self::Aliases,
            ("" | "location", "lat" | "latitude") => Self::Location("lat"),
            ("" | "location", "lon" | "lng" | "longitude") => Self::Location("lon"),
            ("", other) if is_secret(other) => Self::Secret,
            ("label", _) => Self::Member("labels", own_key),
            ("unit", _) => Self::Member("units", own_key),
            (group @ ("attribute" | JSON_ATTRIBUTES), _) => Self::Attribute {
                key: own_key,
                is_json: group == JSON_ATTRIBUTES,
            },
            _ => Self::Member("labels", name.to_owned()),
        }
    }

    /// The property that the column sets, and the key within that property if it is an object.
    pub fn target(&self) -> Option<(&'static str, Option<&str>)> {
        match self {
            Self::Unnamed | Self::Secret => None,
            Self::Disabled => Some(("disabled", None)),
            Self::Aliases => Some(("aliases", None)),
            Self::Text(property) => Some((property, None)),
            Self::Location(axis) => Some(("location", Some(axis))),
            Self::Member(group, key) => Some((group, Some(key))),
            Self::Attribute { key, .. } => Some(("attributes", Some(key))),
        }
    }

    /// The value of a cell, which is null if the cell is empty. `thing` is the thing as it is now.
    pub fn parse(&self, cell: &str, thing: &Value) -> Result<Value, &'static str> {
        if cell.is_empty() {
            return Ok(Value::Null);
        }
        let text = strip_apostrophe(cell);
        match self {
            Self::Unnamed => Err("is in a column with no name"),
            Self::Secret => Err(SECRET_REFUSAL),
            Self::Disabled => parse_bool(text).ok_or("is neither true nor false"),
            Self::Aliases => {
                let words = text.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';'));
                Ok(words.filter(|alias| !alias.is_empty()).collect())
            }
            Self::Text(_) | Self::Member(..) => Ok(json!(text)),
            Self::Location(_) if is_missing_number(text) => Ok(Value::Null),
            Self::Location(_) => {
                let degrees = text.replace(',', ".").replace('−', "-").parse::<f64>();
                let degrees = degrees.ok().filter(|degrees| degrees.is_finite());
                Ok(json!(degrees.ok_or("is not a number of degrees")?))
            }
            Self::Attribute { key, is_json } => {
                let old = &thing["attributes"][key];
                let is_typed = *is_json || !(old.is_null() || old.is_string());
                if is_typed && text == cell {
                    parse_json(text, old).ok_or(JSON_REFUSAL)
                } else {
                    Ok(json!(text))
                }
            }
        }
    }
}

fn is_secret(lowercase_name: &str) -> bool {
    let letters = lowercase_name.replace([' ', '_', '-'], "");
    SECRET_ENDINGS
        .iter()
        .any(|ending| letters.ends_with(ending))
}

fn parse_bool(text: &str) -> Option<Value> {
    text.to_lowercase().parse().ok().map(Value::Bool)
}

/// Parses JSON, also as a spreadsheet saves it: `TRUE`, `52,5`, or `3` for the `old` value `3.0`.
fn parse_json(text: &str, old: &Value) -> Option<Value> {
    let value = serde_json::from_str(text)
        .ok()
        .or_else(|| parse_bool(text))
        .or_else(|| parse_decimal_comma(text))?;
    let is_same_number = old.is_f64() && old.as_f64() == value.as_f64();
    Some(if is_same_number { old.clone() } else { value })
}

/// Refuses a number such as `1,500`, in which the comma may also separate thousands.
fn parse_decimal_comma(text: &str) -> Option<Value> {
    let (whole, fraction) = text.split_once(',')?;
    let digits = whole.trim_start_matches('-');
    if fraction.len() == 3 && digits.len() <= 3 && digits != "0" {
        return None;
    }
    let number = format!("{whole}.{fraction}").parse().ok();
    number.map(Value::Number)
}
