//! InfluxDB's HTTP API: the writes of versions 1, 2 and 3, the probe, and InfluxQL.

mod errors;
mod query;
mod write;

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    middleware::map_response,
    response::{IntoResponse, Response},
};
use serde_json::json;
use shared::{
    access::{Access, Permission},
    models::Secret,
};
use store::Error;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::KeyAuth;

use crate::request::{Params, header_key};

/// Clients choose their dialect by it. This one has InfluxQL, and the writes of versions 1 and 2.
const VERSION: &str = "1.8.10";

/// API Gateway answers `/ping` itself, so on AWS a client's URL ends in this.
const PREFIX: &str = "/influx";

/// Each route is served both at the root and under [`PREFIX`].
pub fn routes() -> OpenApiRouter {
    let mut prefixed = unprefixed_routes();
    for (_, _, operation) in web::openapi::operations(prefixed.get_openapi_mut()) {
        operation.operation_id = operation
            .operation_id
            .take()
            .map(|id| format!("{id}_prefixed"));
    }
    unprefixed_routes().nest(PREFIX, prefixed)
}

fn unprefixed_routes() -> OpenApiRouter {
    let with_version = |response: Response| async { ([("x-influxdb-version", VERSION)], response) };
    OpenApiRouter::new()
        .routes(routes!(write::influx_write_v1))
        .routes(routes!(write::influx_write_v2))
        .routes(routes!(write::influx_write_v3))
        .routes(routes!(query::influx_query, query::influx_query_by_form))
        .routes(routes!(influx_ping))
        .route_layer(map_response(with_version))
}

/// InfluxDB's probe. It needs no key.
#[utoipa::path(get, path = "/ping", security(()), params(("verbose" = Option<bool>, Query)),
    responses((status = 204, description = "It runs"), (status = 200, description = "With `verbose`", body = Object)))]
async fn influx_ping(params: Params) -> Response {
    match params.get("verbose") {
        None | Some("0" | "false") => StatusCode::NO_CONTENT.into_response(),
        Some(_) => Json(json!({"version": VERSION})).into_response(),
    }
}

fn key(headers: &HeaderMap, params: &Params) -> Result<Secret, Error> {
    header_key(headers)
        .or_else(|| Secret::parse(params.get("p")?))
        .ok_or(Error::Unauthenticated)
}

/// The retention policy that `rp` names, or the end of a database or bucket called `DATABASE/POLICY`.
fn policy(params: &Params) -> Option<&str> {
    let in_bucket = || Some(params.any(&["db", "bucket"])?.split_once('/')?.1);
    params
        .get("rp")
        .or_else(in_bucket)
        .filter(|name| !name.is_empty())
}

/// A key has its domain. For a user's token the database names it, or the bucket, which may end in `/POLICY`.
async fn open<N: Permission>(
    key_auth: &KeyAuth,
    key: &Secret,
    database: Option<&str>,
) -> Result<Access<N>, Error> {
    let domain = database.and_then(|name| name.split('/').next()?.parse().ok());
    key_auth.access(key, domain.as_ref()).await
}
