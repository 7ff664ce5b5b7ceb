//! ThingsBoard's device API over HTTP. The key in the path is a thing's.

mod attributes;
mod telemetry;

use axum::{
    extract::{FromRequestParts, Path},
    http::{StatusCode, request::Parts},
};
use serde_json::value::{RawValue, to_raw_value};
use shared::{
    access::{Access, Permission},
    models::Secret,
};
use store::{Error, Name};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{Body, KeyAuth, Problem, Result};

use crate::ingest;

/// The lenient parser recurses without a limit of its own.
const MAX_LENIENT_BRACKETS: usize = 256;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(telemetry::thingsboard_telemetry))
        .routes(routes!(
            attributes::thingsboard_report,
            attributes::thingsboard_attributes
        ))
        .routes(routes!(attributes::thingsboard_updates))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the request")]
struct KeyPath {
    /// A thing's key.
    key: String,
}

pub struct Device {
    gate: KeyAuth,
    key: Secret,
}

impl<S: Send + Sync> FromRequestParts<S> for Device {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let key = Path::<String>::from_request_parts(parts, state)
            .await
            .ok()
            .and_then(|key| Secret::parse(&key));
        Ok(Self {
            key: key.ok_or(Error::Unauthenticated)?,
            gate: KeyAuth::from_request_parts(parts, state).await?,
        })
    }
}

impl Device {
    async fn open<N: Permission>(&self) -> Result<(Access<N>, Name)> {
        let access = ingest::retry_on_outage(|| self.gate.access::<N>(&self.key, None)).await?;
        let detail = "this protocol has no other way to name the thing, so it takes a thing's key";
        let thing = access
            .own_thing()
            .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "forbidden", detail))?
            .clone();
        Ok((access, thing))
    }
}

/// Also with bare keys and single quotes, as ThingsBoard's own examples have them.
fn lenient_json(body: &Body) -> Result<Box<RawValue>> {
    let text = body.text()?;
    serde_json::from_str(&text).or_else(|strict| {
        let is_small =
            text.len() <= 1 << 20 && text.matches(['{', '[']).count() <= MAX_LENIENT_BRACKETS;
        let parse = |text: &str| json5::from_str::<serde_json::Value>(text).ok();
        // It would turn NaN and Infinity into null. In lower case they fail it, unless they are text.
        let is_finite = || parse(&text.replace("NaN", "nan").replace("Infinity", "inf")).is_some();
        let value = (is_small && is_finite()).then(|| parse(&text)).flatten();
        let json = value.and_then(|value| to_raw_value(&value).ok());
        Ok(json.ok_or_else(|| Error::Malformed(formats::json::syntax_error(&text, &strict)))?)
    })
}

/// ThingsBoard has one status for every bad body.
fn as_bad_request(problem: Problem) -> Problem {
    match problem.status() {
        StatusCode::UNPROCESSABLE_ENTITY => {
            Problem::new(StatusCode::BAD_REQUEST, "invalid", problem.detail())
        }
        _ => problem,
    }
}
