//! The metrics function: readings in, and ranges, latest values and aggregates out.

mod aggregate;
mod delete;
mod health;
mod params;
mod read;
mod write;

use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(write::write_thing_readings, read::read_thing_range, delete::delete_thing_range))
        .routes(routes!(read::read_thing_latest))
        .routes(routes!(aggregate::aggregate_thing))
        .routes(routes!(write::write_domain_readings))
        .routes(routes!(health::health))
}
