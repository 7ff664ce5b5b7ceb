//! Finds the key, domain and retention policy in a request of an InfluxDB client.

use axum::http::HeaderMap;
use shared::{
    access::{Access, Permission},
    models::Secret,
};
use store::Error;
use web::KeyAuth;

use crate::request::{Params, header_key};

/// The key in the `Authorization` header, or in the password parameter `p`.
pub fn request_key(headers: &HeaderMap, params: &Params) -> Result<Secret, Error> {
    header_key(headers)
        .or_else(|| Secret::parse(params.get("p")?))
        .ok_or(Error::Unauthenticated)
}

/// The retention policy, from `rp` or from a database or bucket of the form `DATABASE/POLICY`.
pub fn request_policy(params: &Params) -> Option<&str> {
    let in_bucket = || Some(params.any(&["db", "bucket"])?.split_once('/')?.1);
    params
        .get("rp")
        .or_else(in_bucket)
        .filter(|name| !name.is_empty())
}

/// Checks the key's permission. An API key belongs to one domain. For a user's token, `database`
/// names the domain, and may end in `/POLICY`.
pub async fn authorize<N: Permission>(
    key_auth: &KeyAuth,
    key: &Secret,
    database: Option<&str>,
) -> Result<Access<N>, Error> {
    let domain = database.and_then(|name| name.split('/').next()?.parse().ok());
    key_auth.access(key, domain.as_ref()).await
}
