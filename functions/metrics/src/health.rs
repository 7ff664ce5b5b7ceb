//! The health check.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

/// The reply to a health check. It has the shape of InfluxDB's, so that InfluxDB clients accept it.
#[derive(Serialize, ToSchema)]
pub struct Health {
    name: &'static str,
    message: &'static str,
    status: &'static str,
    checks: Vec<String>,
    version: &'static str,
}

/// Check that the API is running. No token is needed, and no table is read.
#[utoipa::path(get, path = "/health", security(()), responses((status = 200, description = "The API is running", body = Health)))]
pub async fn health() -> Json<Health> {
    let version = env!("CARGO_PKG_VERSION");
    Json(Health {
        name: "thingstead",
        message: "ready",
        status: "pass",
        checks: Vec::new(),
        version,
    })
}
