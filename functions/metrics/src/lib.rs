//! The metrics function: writes readings, and reads them as ranges, latest values and aggregates.

mod aggregate;
mod delete;
mod health;
mod latest;
mod params;
mod parse;
mod preview;
mod range;
mod raw;
mod rebuild;
mod restore;
mod senml;
mod table;
mod write;

use utoipa_axum::{router::OpenApiRouter, routes};

/// The function's routes.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(
            write::write_thing_readings,
            range::read_thing_range,
            delete::delete_thing_range
        ))
        .routes(routes!(latest::read_thing_latest))
        .routes(routes!(aggregate::aggregate_thing))
        .routes(routes!(rebuild::rebuild_thing))
        .routes(routes!(raw::list_raw_rows, raw::put_raw_rows))
        .routes(routes!(
            write::write_domain_readings,
            range::read_domain_range
        ))
        .routes(routes!(latest::read_domain_latest))
        .routes(routes!(aggregate::aggregate_domain))
        .routes(routes!(restore::restore_readings))
        .routes(routes!(health::health))
}
