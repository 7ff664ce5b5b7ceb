//! Reads request parameters and keys from the places where other systems' clients put them.

use std::convert::Infallible;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use shared::models::Secret;

/// Limits each query or form, so that a huge number of tiny parameters cannot fill memory.
const MAX_PARAMS: usize = 1_000;

/// The parameters of the query string, and of any form that is added. The type has no `Debug`,
/// because a parameter can be a key.
#[derive(Default)]
pub struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::from_query(parts))
    }
}

impl Params {
    pub fn from_query(parts: &Parts) -> Self {
        let mut params = Self::default();
        params.add_form(parts.uri.query().unwrap_or_default().as_bytes());
        params
    }

    /// Adds the parameters of a URL-encoded form.
    pub fn add_form(&mut self, form: &[u8]) {
        self.0.extend(
            form_urlencoded::parse(form)
                .take(MAX_PARAMS)
                .map(|(name, value)| (name.into(), value.into())),
        );
    }

    pub fn add(&mut self, name: String, value: String) {
        self.0.push((name, value));
    }

    /// The last non-empty value of the parameter `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .rfind(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    /// The value of the first of `names` that has a non-empty value.
    pub fn any(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }
}

/// The key in the `Authorization` header: `Bearer KEY`, `Token KEY`, `Token USER:KEY`, or Basic
/// authentication with the key as the password.
pub fn header_key(headers: &HeaderMap) -> Option<Secret> {
    let (scheme, credential) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .trim()
        .split_once(' ')?;
    let password = |pair: &str| Secret::parse(pair.split_once(':')?.1);
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Secret::parse(credential.trim()),
        "token" => password(credential).or_else(|| Secret::parse(credential.trim())),
        "basic" => {
            let decoded = STANDARD.decode(credential.trim()).ok()?;
            password(std::str::from_utf8(&decoded).ok()?)
        }
        _ => None,
    }
}
