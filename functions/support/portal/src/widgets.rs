//! The routes for the data of a dashboard's widgets.

use utoipa_axum::router::OpenApiRouter;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
}
