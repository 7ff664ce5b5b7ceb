//! The routes for a domain's dashboards.

use utoipa_axum::router::OpenApiRouter;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
}
