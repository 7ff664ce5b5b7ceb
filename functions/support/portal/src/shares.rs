//! The routes for a dashboard's share links.

use utoipa_axum::router::OpenApiRouter;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
}
