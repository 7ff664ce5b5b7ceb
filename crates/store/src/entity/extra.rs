//! Masks secrets in `extra`, the attributes that other tools stored in an entity's item.
//!
//! These attributes may hold passwords or keys. So entities are read without `extra`, and only
//! admins and operators see it, with likely secrets masked.

use aws_sdk_dynamodb::types::AttributeValue;
use series::Value;

use crate::{Item, attribute::to_value};

/// The text that replaces a value that may be a secret.
pub const MASK: &str = "(hidden)";

/// A name suggests a secret if it contains any of these strings, in upper or lower case.
const SECRET_PARTS: [&str; 14] = [
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "credential",
    "psk",
    "hash",
    "salt",
    "private",
    "authorization",
    "cookie",
    "session",
    "bearer",
];
/// These strings count only as whole words, because they also occur inside harmless words.
const SECRET_WORDS: [&str; 6] = ["pin", "puk", "pw", "otp", "auth", "jwt"];

fn suggests_secret(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    // A word ends at any character that is not a letter, and where an upper-case letter follows a
    // lower-case letter, as in `simPin`.
    let is_same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let is_secret_word = |word: &[u8]| {
        SECRET_WORDS
            .iter()
            .any(|secret| word.eq_ignore_ascii_case(secret.as_bytes()))
    };
    SECRET_PARTS.iter().any(|part| lower.contains(part))
        || name.as_bytes().chunk_by(is_same_word).any(is_secret_word)
}

/// Whether the text is a URL with a password, or JSON with a name that suggests a secret.
fn holds_secret(text: &str) -> bool {
    let authority = text
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    let credentials = authority.and_then(|authority| authority.rsplit_once('@'));
    credentials.is_some_and(|(credentials, _)| credentials.contains(':'))
        || serde_json::from_str(text).is_ok_and(|json| has_secret_name(&json))
}

fn has_secret_name(json: &serde_json::Value) -> bool {
    match json {
        serde_json::Value::Object(map) => map
            .iter()
            .any(|(name, entry)| suggests_secret(name) || has_secret_name(entry)),
        serde_json::Value::Array(list) => list.iter().any(has_secret_name),
        _ => false,
    }
}

/// Converts the attribute, and replaces each likely secret with [`MASK`], at any depth.
pub(super) fn masked(name: &str, attribute: &AttributeValue) -> Value {
    match attribute {
        _ if suggests_secret(name) => Value::Text(MASK.to_owned()),
        AttributeValue::S(text) if holds_secret(text) => Value::Text(MASK.to_owned()),
        AttributeValue::M(map) => Value::Map(
            map.iter()
                .map(|(key, entry)| (key.clone(), masked(key, entry)))
                .collect(),
        ),
        AttributeValue::L(list) => {
            Value::List(list.iter().map(|entry| masked(name, entry)).collect())
        }
        other => to_value(other.clone(), &mut false),
    }
}

/// Removes what `extra` shows as `name`: an attribute, or a map's entry if the name is
/// `ATTRIBUTE.ENTRY`.
pub(super) fn remove(item: &mut Item, name: &str) {
    if item.remove(name).is_none()
        && let Some((attribute, entry)) = name.split_once('.')
        && let Some(AttributeValue::M(map)) = item.get_mut(attribute)
    {
        map.remove(entry);
    }
}
