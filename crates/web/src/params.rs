//! Extractors for path and query parameters. Unlike axum's extractors, they fail with a
//! [`Problem`].

use axum::{
    extract::{FromRequestParts, path::ErrorKind, rejection::PathRejection},
    http::request::Parts,
};
use serde::{Deserialize, de::DeserializeOwned};
use series::{InputError, Range, Zone, time::parse_bound};
use shared::access::Access;
use store::{Error, Name, Username};
use utoipa::IntoParams;

use crate::{Problem, Result, serde_error::to_input_error};

/// Extracts the path parameters into `T`.
pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(parameters)) => Ok(Self(parameters)),
            Err(rejection) => Err(Error::Malformed(InputError::new(describe(&rejection))).into()),
        }
    }
}

fn describe(rejection: &PathRejection) -> String {
    // axum's own text would repeat the whole value, which the message already quotes.
    if let PathRejection::FailedToDeserializePathParams(failure) = rejection
        && let ErrorKind::DeserializeError { message, .. } = failure.kind()
    {
        return format!("Invalid URL: {message}");
    }
    rejection.body_text()
}

/// The path parameter of an operation on one user.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct UserPath {
    pub username: Username,
}

/// The path parameter of an operation in one domain.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct DomainPath {
    pub domain: Name,
}

/// The path parameters of an operation on one thing.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ThingPath {
    pub domain: Name,
    pub thing: Name,
}

/// The path parameter of an operation on one token or key.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TokenPath {
    /// The `id` of the token, not the token itself.
    pub id: Name,
}

/// The query parameters that select a time range.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TimeParams {
    /// The start of the range, inclusive: an RFC 3339 instant, a date or local time in `tz`, an
    /// epoch number, `now`, or an offset such as `-24h`.
    pub from: Option<String>,
    /// The end of the range, exclusive. It takes the same forms as `from`.
    pub to: Option<String>,
    /// The time zone for local times and for buckets. The default is the domain's time zone.
    #[param(value_type = Option<String>, example = "Europe/Berlin")]
    tz: Option<Zone>,
}

impl TimeParams {
    /// The zone in `tz`, or else the domain's zone.
    pub fn zone<N>(&self, access: &Access<N>) -> Zone {
        self.tz
            .as_ref()
            .unwrap_or(&access.domain().timezone)
            .clone()
    }

    /// Like [`Self::zone`], but fails if the domain's zone is needed and is not a known zone.
    pub fn known_zone<N>(&self, access: &Access<N>) -> Result<Zone> {
        match &self.tz {
            Some(zone) if !zone.is_unknown() => Ok(zone.clone()),
            _ => Ok(access.timezone()?.clone()),
        }
    }

    /// Parses `from` and `to`. A missing parameter leaves that end of the range open.
    pub fn range<N>(&self, access: &Access<N>) -> Result<Range> {
        let zone = self.zone(access);
        let now = access.now();
        let bound = |name, text: &Option<String>, default| {
            text.as_ref().map_or(Ok(default), |text| {
                parse_bound(text, &zone, now).map_err(|detail| Error::malformed(name, detail))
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

/// Extracts the query parameters that `T` has, and ignores the others. The middleware has already
/// refused any parameter that the operation does not declare.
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
