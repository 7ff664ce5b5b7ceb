//! ThingSpeak's write API. A channel maps to a thing.

mod bulk;
mod entry;
mod update;

use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(update::thingspeak_get, update::thingspeak_post))
        .routes(routes!(
            update::thingspeak_get_json,
            update::thingspeak_post_json
        ))
        .routes(routes!(bulk::thingspeak_bulk))
}
