//! Validated names, which are safe in a URL path and in a key: they contain no `/`, `%`, `#` or
//! space.

use std::{fmt, ops::Deref, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use series::quote;
use sha2::{Digest, Sha256};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

const MAX_LENGTH: usize = 128;

fn validate(text: &str, punctuation: &str) -> Result<(), String> {
    let has_valid_start = text.starts_with(|first: char| first.is_ascii_alphanumeric());
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    if has_valid_start && text.len() <= MAX_LENGTH && text.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "{} is not a valid name: use 1 to {MAX_LENGTH} ASCII letters, digits or `{punctuation}`, and start with a letter or digit",
        quote(text)
    ))
}

/// Declares a string type that allows ASCII letters, digits and the given punctuation.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $punctuation:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(SerializeDisplay, DeserializeFromStr)]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                validate(text, $punctuation).map(|()| Self(text.to_owned()))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let pattern = concat!("^[A-Za-z0-9][A-Za-z0-9", $punctuation, "]{0,127}$");
                ObjectBuilder::new().schema_type(Type::String).pattern(Some(pattern)).into()
            }
        }

        impl utoipa::ToSchema for $name {}
    };
}

name!(
    /// The name of a domain or a thing.
    Name,
    "._:-"
);
name!(
    /// The name of a user, which can be an email address.
    Username,
    "._:@+-"
);

impl Name {
    /// Turns any text into a valid name. A valid name stays as it is. Other text keeps its letters
    /// and digits, and gets a hash as a suffix so that different texts get different names.
    pub fn sanitize(text: &str) -> Self {
        text.parse().unwrap_or_else(|_| {
            let words = text
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty());
            let mut name: String = words
                .flat_map(|word| word.chars().chain(['-']))
                .take(100)
                .collect();
            name.push_str(&hex::encode(&Sha256::digest(text)[..4]));
            Self(name)
        })
    }
}
