//! The console function: serves the web console and the OpenAPI document. It reads no table.

mod assets;
mod map_tiles;

use axum::{http::header, response::IntoResponse, routing::get};
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::map_tiles::MapTiles;

/// The OpenAPI document, generated from all functions' routes. A test in `cli` fails if it is stale.
pub const OPENAPI: &str = include_str!("../openapi.json");

/// The routes of the console function.
pub fn routes() -> OpenApiRouter {
    let page = web::openapi::mark_foreign_protocol(
        "HTML",
        OpenApiRouter::new().routes(routes!(assets::get_console)),
    );
    page.routes(routes!(assets::get_console_file))
        .route(
            "/assets/{version}/{folder}/{*file}",
            get(assets::get_nested_file),
        )
        .routes(routes!(get_openapi))
}

/// This document. It needs no token.
#[utoipa::path(get, path = "/openapi.json", security(()),
    responses((status = 200, description = "The OpenAPI document", body = Object)))]
async fn get_openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], OPENAPI)
}
