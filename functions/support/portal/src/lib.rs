//! The portal function: what an integrator hands to a customer. It has the routes for dashboards,
//! their widgets and share links, the brand, and usage.

mod brand;
mod dashboards;
mod shares;
mod usage;
mod widgets;

use utoipa_axum::router::OpenApiRouter;

/// The function's routes.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .merge(dashboards::routes())
        .merge(widgets::routes())
        .merge(shares::routes())
        .merge(brand::routes())
        .merge(usage::routes())
}
