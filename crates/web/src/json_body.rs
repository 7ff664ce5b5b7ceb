//! The JSON body of a request that creates or changes something.

use axum::extract::{FromRequest, Request};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, value::RawValue};
use series::{InputError, InputLocation, Number};
use store::Error;

use crate::{Body, Problem, Result, params::to_input_error};

const MAX_BYTES: usize = 1 << 20;
/// Each takes over a kilobyte of memory, in a function that has 256 MB.
const MAX_OBJECTS: usize = 40_000;

/// Valid JSON that DynamoDB can hold without loss. An empty body is `{}`.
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
    pub fn new(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::TooLarge("this body has at most 1 MiB".into()).into());
        }
        let text = if text.trim().is_empty() { "{}" } else { text };
        let malformed = |error| Error::Malformed(formats::json::syntax_error(text, &error));
        let exact =
            formats::json::parse_exact(serde_json::from_str::<&RawValue>(text).map_err(malformed)?);
        let objects = exact.and_then(|value| check_numbers(&value, "").map(|()| objects(&value)));
        if objects.map_err(|flaw| Error::Invalid(vec![flaw]))? > MAX_OBJECTS {
            return Err(
                Error::TooLarge(format!("this body has at most {MAX_OBJECTS} objects")).into(),
            );
        }
        Ok(Self(serde_json::from_str(text).map_err(malformed)?))
    }
}

fn objects(value: &series::Value) -> usize {
    match value {
        series::Value::List(list) => list.iter().map(objects).sum(),
        series::Value::Map(map) => 1 + map.values().map(objects).sum::<usize>(),
        _ => 0,
    }
}

/// Entities hold 64-bit integers and doubles. Anything longer would be rounded in silence.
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

pub(crate) fn read<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| Error::Invalid(vec![to_input_error(&error)]))
}

impl JsonBody {
    pub fn object(&mut self) -> Result<&mut Map<String, Value>, Error> {
        self.0
            .as_object_mut()
            .ok_or_else(|| Error::Invalid(vec![InputError::new("this must be a JSON object")]))
    }

    /// Takes out a property that is no part of the entity.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Error> {
        let value = self.object()?.remove(name).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| Error::invalid(name, error))
    }

    /// Takes out a property that the path gives. The body may only repeat it.
    pub fn remove_path_property(&mut self, name: &str, value: &str) -> Result<(), Error> {
        match self.take::<String>(name)? {
            Some(given) if given != value => {
                Err(Error::invalid(name, format!("the path says `{value}`")))
            }
            _ => Ok(()),
        }
    }

    /// Sets a property that the path gives. The body may only repeat it.
    pub fn set_path_property(&mut self, name: &str, value: &str) -> Result<(), Error> {
        self.remove_path_property(name, value)?;
        self.object()?.insert(name.to_owned(), value.into());
        Ok(())
    }

    /// A property that is null counts as left out.
    pub fn parse<T: DeserializeOwned>(mut self) -> Result<T, Error> {
        let all = self.object()?.clone();
        self.object()?.retain(|_, value| !value.is_null());
        reject_unknown_properties::<T>(all)?;
        read(self.0)
    }

    pub fn is_array(&self) -> bool {
        self.0.is_array()
    }

    /// Reads one object or an array of at most `most`, and names every element that is refused.
    pub fn parse_one_or_many<T>(
        self,
        most: usize,
        read: impl Fn(Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let Value::Array(elements) = self.0 else {
            return Ok(vec![read(self)?]);
        };
        if elements.len() > most {
            return Err(Error::TooLarge(format!(
                "an array has at most {most} elements; send several"
            )));
        }
        let mut all = Vec::new();
        let mut flaws = Vec::new();
        for (index, element) in elements.into_iter().enumerate() {
            match read(Self(element)) {
                Ok(one) => all.push(one),
                Err(Error::Invalid(own)) => flaws.extend(
                    own.into_iter()
                        .map(|flaw| flaw.at(InputLocation::Index(index))),
                ),
                Err(error) => return Err(error),
            }
        }
        if flaws.is_empty() {
            Ok(all)
        } else {
            Err(Error::Invalid(flaws))
        }
    }
}

/// Refuses a misspelt property also when it is null, which would otherwise vanish unseen.
pub(crate) fn reject_unknown_properties<T: DeserializeOwned>(
    properties: Map<String, Value>,
) -> Result<(), Error> {
    for (name, null) in properties.into_iter().filter(|(_, value)| value.is_null()) {
        if let Err(Error::Invalid(flaws)) = read::<T>(Map::from_iter([(name, null)]).into())
            && flaws
                .iter()
                .any(|flaw| flaw.detail.starts_with("unknown property"))
        {
            return Err(Error::Invalid(flaws));
        }
    }
    Ok(())
}
