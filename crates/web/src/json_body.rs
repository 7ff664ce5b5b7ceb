//! The JSON body of a request that creates or changes something.

use axum::extract::{FromRequest, Request};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, value::RawValue};
use series::{InputError, InputLocation, Number};
use store::Error;

use crate::{
    Body, Problem, Result,
    serde_error::{is_unknown_field, to_input_error},
};

const MAX_BYTES: usize = 1 << 20;
/// Bounds memory: each parsed object takes over a kilobyte, and a function has 256 MB.
const MAX_OBJECTS: usize = 40_000;

/// Extracts a JSON body that DynamoDB can store without loss. An empty body counts as `{}`.
pub struct JsonBody(Value);

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Body::from_request(request, state).await?;
        body.require_json()?;
        Self::new(&body.text()?)
    }
}

impl JsonBody {
    /// Parses `text`, and checks its size and its numbers.
    pub fn new(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::TooLarge("this body has at most 1 MiB".into()).into());
        }
        let text = if text.trim().is_empty() { "{}" } else { text };
        let malformed = |error| Error::Malformed(formats::json::syntax_error(text, &error));
        let raw: &RawValue = serde_json::from_str(text).map_err(malformed)?;
        check_contents(raw)?;
        Ok(Self(serde_json::from_str(text).map_err(malformed)?))
    }
}

/// Checks the numbers and the count of objects, with a parser that keeps every digit.
fn check_contents(raw: &RawValue) -> Result<(), Error> {
    let invalid = |error| Error::Invalid(vec![error]);
    let value = formats::json::parse_exact(raw).map_err(invalid)?;
    check_numbers(&value, "").map_err(invalid)?;
    if count_objects(&value) > MAX_OBJECTS {
        return Err(Error::TooLarge(format!(
            "this body has at most {MAX_OBJECTS} objects"
        )));
    }
    Ok(())
}

fn count_objects(value: &series::Value) -> usize {
    match value {
        series::Value::List(list) => list.iter().map(count_objects).sum(),
        series::Value::Map(map) => 1 + map.values().map(count_objects).sum::<usize>(),
        _ => 0,
    }
}

/// Refuses numbers that would be rounded silently, because entities hold only 64-bit integers and
/// doubles. `name` is the value's path in the body.
fn check_numbers(value: &series::Value, name: &str) -> Result<(), InputError> {
    match value {
        series::Value::Number(number) if !fits_64_bits(number) => Err(InputError::for_field(
            name,
            "this number has more digits than 64 bits hold; send it as text",
        )),
        series::Value::List(list) => list.iter().try_for_each(|value| check_numbers(value, name)),
        series::Value::Map(map) => map.iter().try_for_each(|(key, value)| {
            check_numbers(value, format!("{name}.{key}").trim_start_matches('.'))
        }),
        _ => Ok(()),
    }
}

fn fits_64_bits(number: &Number) -> bool {
    match number {
        Number::Int(int) => {
            (i128::from(i64::MIN)..=u64::MAX.into()).contains(int)
                || number.to_f64().to_string() == int.to_string()
        }
        Number::Float(_) => true,
        Number::Decimal(_) => false,
    }
}

/// Deserializes `value`, with an error that names the offending property.
pub(crate) fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| Error::Invalid(vec![to_input_error(&error)]))
}

impl JsonBody {
    /// The body's properties. Fails if the body is not a JSON object.
    pub fn object(&mut self) -> Result<&mut Map<String, Value>, Error> {
        self.0
            .as_object_mut()
            .ok_or_else(|| Error::Invalid(vec![InputError::new("this must be a JSON object")]))
    }

    /// Removes and returns a property that is not part of the type that the rest of the body is
    /// parsed as.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Error> {
        let value = self.object()?.remove(name).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| Error::invalid(name, error))
    }

    /// Removes a property whose value comes from the path. Fails if the body has a different value.
    pub fn remove_path_property(&mut self, name: &str, value: &str) -> Result<(), Error> {
        match self.take::<String>(name)? {
            Some(given) if given != value => {
                Err(Error::invalid(name, format!("the path says `{value}`")))
            }
            _ => Ok(()),
        }
    }

    /// Sets a property whose value comes from the path. Fails if the body has a different value.
    pub fn set_path_property(&mut self, name: &str, value: &str) -> Result<(), Error> {
        self.remove_path_property(name, value)?;
        self.object()?.insert(name.to_owned(), value.into());
        Ok(())
    }

    /// Deserializes the body. A property that is null counts as missing.
    ///
    /// `T` should have `deny_unknown_fields` and no `flatten`, so that a misspelt property is
    /// refused even if it is null.
    pub fn parse<T: DeserializeOwned>(mut self) -> Result<T, Error> {
        let properties = self.object()?;
        reject_unknown_properties::<T>(properties)?;
        properties.retain(|_, value| !value.is_null());
        deserialize(self.0)
    }

    pub fn is_array(&self) -> bool {
        self.0.is_array()
    }

    /// Parses one object, or an array of up to `max_elements` objects. The error lists every
    /// invalid element with its index.
    pub fn parse_one_or_many<T>(
        self,
        max_elements: usize,
        parse_element: impl Fn(Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let Value::Array(elements) = self.0 else {
            return Ok(vec![parse_element(self)?]);
        };
        if elements.len() > max_elements {
            return Err(Error::TooLarge(format!(
                "an array has at most {max_elements} elements; send several"
            )));
        }
        let mut parsed = Vec::new();
        let mut errors = Vec::new();
        for (index, element) in elements.into_iter().enumerate() {
            match parse_element(Self(element)) {
                Ok(value) => parsed.push(value),
                Err(Error::Invalid(element_errors)) => errors.extend(
                    element_errors
                        .into_iter()
                        .map(|error| error.at(InputLocation::Index(index))),
                ),
                Err(error) => return Err(error),
            }
        }
        if errors.is_empty() {
            Ok(parsed)
        } else {
            Err(Error::Invalid(errors))
        }
    }
}

/// Refuses properties that are null and that `T` does not have. Nulls are dropped before `T` is
/// deserialized, so a misspelt name would otherwise go unnoticed.
pub(crate) fn reject_unknown_properties<T: DeserializeOwned>(
    properties: &Map<String, Value>,
) -> Result<(), Error> {
    for (name, value) in properties {
        if value.is_null() && is_unknown_field::<T>(name) {
            // This fails with the same message as an unknown property that has a value.
            deserialize::<T>(serde_json::json!({ name: null }))?;
        }
    }
    Ok(())
}
