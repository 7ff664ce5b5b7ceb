//! Parameters and keys, in the places where other systems' clients put them.

use std::convert::Infallible;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use shared::models::Secret;

/// The query, and any form that is added to it. It has no `Debug`, since it can hold a key.
#[derive(Default)]
pub struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let mut params = Self::default();
        params.add_form(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(params)
    }
}

impl Params {
    pub fn add_form(&mut self, form: &[u8]) {
        // The bound keeps a body of ampersands from filling memory.
        self.0.extend(
            form_urlencoded::parse(form)
                .take(1_000)
                .map(|(name, value)| (name.into(), value.into())),
        );
    }

    pub fn add(&mut self, name: String, value: String) {
        self.0.push((name, value));
    }

    /// The last value that is not empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .rfind(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    /// By the first of `names` that has a value.
    pub fn any(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }
}

/// From `Authorization`: `Bearer KEY`, `Token KEY`, `Token USER:KEY`, or Basic with the key as the password.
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
        "basic" => password(std::str::from_utf8(&STANDARD.decode(credential.trim()).ok()?).ok()?),
        _ => None,
    }
}
