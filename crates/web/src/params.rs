//! Path and query parameters, refused with our own problems.

use axum::{extract::FromRequestParts, http::request::Parts};
use serde::{Deserialize, de::DeserializeOwned};
use series::{InputError, Range, Zone, time::parse_bound};
use shared::access::Access;
use store::{Error, Name, Username};
use utoipa::IntoParams;

use crate::{Problem, Result};

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(
            path.map_err(|rejection| Error::Malformed(InputError::new(rejection.body_text())))?
                .0,
        ))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct UserPath {
    pub username: Username,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct DomainPath {
    pub domain: Name,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ThingPath {
    pub domain: Name,
    pub thing: Name,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TokenPath {
    /// The `id` of the token, not the token itself.
    pub id: Name,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TimeParams {
    /// Inclusive: an RFC 3339 instant, a date or local time in `tz`, an epoch number, `now`, or an offset such as `-24h`.
    pub from: Option<String>,
    /// Exclusive, written as `from` is.
    pub to: Option<String>,
    /// The zone of local times and of buckets. By default the domain's.
    #[param(value_type = Option<String>, example = "Europe/Berlin")]
    tz: Option<Zone>,
}

impl TimeParams {
    pub fn zone<N>(&self, access: &Access<N>) -> Zone {
        self.tz
            .as_ref()
            .unwrap_or(&access.domain().timezone)
            .clone()
    }

    /// As [`Self::zone`], but refused if the domain's zone would apply and is not known.
    pub fn known_zone<N>(&self, access: &Access<N>) -> Result<Zone> {
        match &self.tz {
            Some(zone) if !zone.is_unknown() => Ok(zone.clone()),
            _ => Ok(access.timezone()?.clone()),
        }
    }

    pub fn range<N>(&self, access: &Access<N>) -> Result<Range> {
        let zone = self.zone(access);
        let now = access.now();
        let bound = |name, text: &Option<String>, default| {
            text.as_ref().map_or(Ok(default), |text| {
                parse_bound(text, &zone, now).map_err(|why| Error::malformed(name, why))
            })
        };
        let range = Range {
            from: bound("from", &self.from, Range::ALL.from)?,
            to: bound("to", &self.to, Range::ALL.to)?,
        };
        if range.from > range.to {
            return Err(Error::invalid(
                "from",
                format!("{} is after `to`, {}", range.from, range.to),
            )
            .into());
        }
        Ok(range)
    }
}

/// The parameters that `T` names. Those that the operation does not declare never get this far.
pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let pairs = serde_html_form::Deserializer::from_bytes(
            parts.uri.query().unwrap_or_default().as_bytes(),
        );
        serde_path_to_error::deserialize(pairs)
            .map(Self)
            .map_err(|error| Error::Malformed(to_input_error(&error)).into())
    }
}

pub(crate) fn to_input_error<E: std::fmt::Display>(
    error: &serde_path_to_error::Error<E>,
) -> InputError {
    let detail = error
        .inner()
        .to_string()
        .replace("unknown field", "unknown property")
        .replace("unknown variant", "unknown value");
    let missing = detail
        .strip_prefix("missing field `")
        .map(|rest| rest.trim_end_matches('`'));
    match (error.path().to_string().as_str(), missing) {
        (".", None) => InputError::new(detail),
        (".", Some(name)) => InputError::for_field(name, "this is required"),
        (path, Some(name)) => InputError::for_field(&format!("{path}.{name}"), "this is required"),
        (path, None) => InputError::for_field(path, detail),
    }
}
