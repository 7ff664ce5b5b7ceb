//! InfluxDB's HTTP API: the write endpoints of versions 1, 2 and 3, `/ping`, and InfluxQL queries.

mod errors;
mod params;
mod query;
mod write;

use axum::{
    Json,
    http::StatusCode,
    middleware::map_response,
    response::{IntoResponse, Response},
};
use serde_json::json;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::request::Params;

/// The InfluxDB version that replies claim. Clients choose their dialect by the version, and 1.8
/// has InfluxQL and the write endpoints of versions 1 and 2.
const VERSION: &str = "1.8.10";

/// API Gateway answers `/ping` itself, so on AWS a client's base URL must end in this prefix.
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

/// Check that the server is up, as InfluxDB clients do. No key is needed.
#[utoipa::path(get, path = "/ping", security(()), params(("verbose" = Option<bool>, Query)),
    responses((status = 204, description = "The server is up"), (status = 200, description = "The version, if `verbose` is set", body = Object)))]
async fn influx_ping(params: Params) -> Response {
    match params.get("verbose") {
        None | Some("0" | "false") => StatusCode::NO_CONTENT.into_response(),
        Some(_) => Json(json!({"version": VERSION})).into_response(),
    }
}
