//! The routes for what domains use and cost.

use utoipa_axum::router::OpenApiRouter;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
}
