//! Names that are safe in a path and in a key: no `/`, `%`, `#` or space.

use std::{fmt, ops::Deref, str::FromStr};

use series::quote;
use sha2::{Digest, Sha256};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

fn check(text: &str, marks: &str) -> Result<(), String> {
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well
        && text.len() <= 128
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    {
        return Ok(());
    }
    Err(format!(
        "{} is not a valid name: use 1 to 128 ASCII letters, digits or `{marks}`, and start with a letter or digit",
        quote(text)
    ))
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $marks:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                check(text, $marks).map(|()| Self(text.to_owned()))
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
                let pattern = concat!("^[A-Za-z0-9][A-Za-z0-9", $marks, "]{0,127}$");
                ObjectBuilder::new().schema_type(Type::String).pattern(Some(pattern)).into()
            }
        }

        impl utoipa::ToSchema for $name {}

        series::serde_as_text!($name);
    };
}

name!(
    /// The name of a domain or a thing.
    Name,
    "._:-"
);
name!(Username, "._:@+-");

impl Name {
    /// The text itself if it is a name. Otherwise one like it, which a hash of the text sets apart
    /// from that of any other text.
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
