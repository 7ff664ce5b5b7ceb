//! ThingsBoard's HTTP device API. The access token in the path is a thing's key.

mod attributes;
mod body;
mod device;
mod telemetry;

use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(telemetry::thingsboard_telemetry))
        .routes(routes!(
            attributes::thingsboard_report,
            attributes::thingsboard_attributes
        ))
        .routes(routes!(attributes::thingsboard_updates))
}
