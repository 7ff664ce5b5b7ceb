//! Runs one function's routes on AWS Lambda.

use lambda_runtime::{Error, service_fn};
use store::Store;
use utoipa_axum::router::OpenApiRouter;

use crate::{Cors, gateway, with_request_middleware, with_server_middleware};

/// Serves the routes until Lambda ends the process.
pub async fn run(routes: OpenApiRouter) -> Result<(), Error> {
    runtime::logs::init();
    serve(routes, Some(runtime::aws::lambda_store()?)).await
}

/// Like [`run`], and adds the function's own settings to each request's extensions. `settings` is
/// called after logging has started.
pub async fn run_with<T: Clone + Send + Sync + 'static>(
    routes: OpenApiRouter,
    settings: fn() -> T,
) -> Result<(), Error> {
    runtime::logs::init();
    serve(
        routes.layer(axum::Extension(settings())),
        Some(runtime::aws::lambda_store()?),
    )
    .await
}

/// Like [`run`], for a function that uses no table.
pub async fn run_without_tables(routes: OpenApiRouter) -> Result<(), Error> {
    runtime::logs::init();
    serve(routes, None).await
}

async fn serve(routes: OpenApiRouter, store: Option<Store>) -> Result<(), Error> {
    let router = router(routes, store)?;
    lambda_runtime::run(service_fn(|event| gateway::handle(&router, event))).await
}

/// Wraps the routes in all middleware, with the CORS origins from `THINGSTEAD_CORS_ORIGINS`.
pub fn router(routes: OpenApiRouter, store: Option<Store>) -> Result<axum::Router, Error> {
    let cors: Cors = std::env::var("THINGSTEAD_CORS_ORIGINS")
        .unwrap_or_default()
        .parse()?;
    Ok(with_server_middleware(
        with_request_middleware(routes, store),
        &cors,
    ))
}
