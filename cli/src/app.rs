//! Combines the routes of all HTTP functions into one application, as API Gateway does on AWS.

use axum::Router;
use store::Store;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use web::Cors;

/// Each function's name, as in `functions/`, with its routes.
pub fn functions() -> [(&'static str, OpenApiRouter); 9] {
    [
        ("users", thingstead_users::routes()),
        ("domains", thingstead_domains::routes()),
        ("memberships", thingstead_memberships::routes()),
        ("things", thingstead_things::routes()),
        ("metrics", thingstead_metrics::routes()),
        ("alerts", thingstead_alerts::routes()),
        ("portal", thingstead_portal::routes()),
        ("adapters", thingstead_adapters::routes()),
        ("console", thingstead_console::routes()),
    ]
}

/// The router of the whole API. `store_of` returns the store for the function with a given name.
pub fn router(store_of: impl Fn(&'static str) -> Store, cors: &Cors) -> Router {
    let functions = functions()
        .into_iter()
        .map(|(name, routes)| web::with_request_middleware(routes, Some(store_of(name))));
    web::with_server_middleware(functions.fold(Router::new(), Router::merge), cors)
}

/// The OpenAPI document of the whole API.
pub fn openapi() -> OpenApi {
    web::openapi::document(
        functions()
            .into_iter()
            .map(|(name, routes)| (name, routes.into_openapi()))
            .collect(),
    )
}
