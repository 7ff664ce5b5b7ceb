use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

/// Shaped so that InfluxDB clients accept it too.
#[derive(Serialize, ToSchema)]
pub struct Health {
    name: &'static str,
    message: &'static str,
    status: &'static str,
    checks: Vec<String>,
    version: &'static str,
}

/// Whether the function runs. It needs no token, and so reads no table.
#[utoipa::path(get, path = "/health", security(()), responses((status = 200, description = "It runs", body = Health)))]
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
