//! Authenticates a ThingsBoard device by the key in the request's path.

use axum::{
    extract::{FromRequestParts, Path},
    http::{StatusCode, request::Parts},
};
use shared::{
    access::{Access, Permission},
    models::Secret,
};
use store::{Error, Name};
use utoipa::IntoParams;
use web::{KeyAuth, Problem, Result};

use crate::ingest;

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the request")]
pub struct KeyPath {
    /// A thing's key.
    key: String,
}

/// The sender of a request, whose key is not verified yet.
pub struct Device {
    key_auth: KeyAuth,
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
            key_auth: KeyAuth::from_request_parts(parts, state).await?,
        })
    }
}

impl Device {
    /// Checks the key's permission, and returns the access and the name of the key's thing.
    pub async fn authorize<N: Permission>(&self) -> Result<(Access<N>, Name)> {
        let access = ingest::retry_on_outage(|| self.key_auth.access::<N>(&self.key, None)).await?;
        let detail = "this protocol has no other way to name the thing, so it takes a thing's key";
        let thing = access
            .own_thing()
            .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "forbidden", detail))?
            .clone();
        Ok((access, thing))
    }
}
