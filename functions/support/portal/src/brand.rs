//! The routes for the brand and its logo.

use utoipa_axum::router::OpenApiRouter;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
}
