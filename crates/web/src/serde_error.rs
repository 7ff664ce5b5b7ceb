//! Interprets serde's errors for the API's clients.

use std::fmt;

use serde::de::{self, DeserializeOwned, value::MapDeserializer};
use series::InputError;

/// Rewords a deserialization error in the API's terms, and names the field that caused it.
pub(crate) fn to_input_error<E: fmt::Display>(error: &serde_path_to_error::Error<E>) -> InputError {
    let detail = error
        .inner()
        .to_string()
        .replace("unknown field", "unknown property")
        .replace("unknown variant", "unknown value");
    let missing_field = detail
        .strip_prefix("missing field `")
        .map(|rest| rest.trim_end_matches('`'));
    // The path of the top level is ".".
    match (error.path().to_string().as_str(), missing_field) {
        (".", None) => InputError::new(detail),
        (".", Some(name)) => InputError::for_field(name, "this is required"),
        (path, Some(name)) => InputError::for_field(&format!("{path}.{name}"), "this is required"),
        (path, None) => InputError::for_field(path, detail),
    }
}

/// Whether `T` refuses `name` as an unknown field.
///
/// `T` must be a struct with `deny_unknown_fields` and without `flatten`. With `flatten`, serde
/// does not report unknown fields as such.
pub(crate) fn is_unknown_field<T: DeserializeOwned>(name: &str) -> bool {
    let object = MapDeserializer::<_, FieldError>::new(std::iter::once((name, ())));
    matches!(T::deserialize(object), Err(FieldError::Unknown))
}

/// A deserialization error that keeps its kind. `serde_json`'s errors keep only a message.
#[derive(Debug)]
enum FieldError {
    Unknown,
    Other,
}

impl de::Error for FieldError {
    fn custom<T: fmt::Display>(_message: T) -> Self {
        Self::Other
    }

    fn unknown_field(_field: &str, _expected: &'static [&'static str]) -> Self {
        Self::Unknown
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "unknown field",
            Self::Other => "invalid object",
        })
    }
}

impl std::error::Error for FieldError {}
