//! Runs one function's routes as a Lambda.

use lambda_runtime::{Error, service_fn};
use store::Store;
use utoipa_axum::router::OpenApiRouter;

use crate::{Cors, gateway, with_request_middleware, with_server_middleware};

/// Serves until Lambda ends the process.
pub async fn run(routes: OpenApiRouter) -> Result<(), Error> {
    runtime::logs::init();
    serve(routes, Some(runtime::aws::lambda_store()?)).await
}

/// With settings of the function's own, which its handlers find among a request's extensions.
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

/// For a function that reads no table.
pub async fn run_without_tables(routes: OpenApiRouter) -> Result<(), Error> {
    runtime::logs::init();
    serve(routes, None).await
}

async fn serve(routes: OpenApiRouter, store: Option<Store>) -> Result<(), Error> {
    let router = router(routes, store)?;
    lambda_runtime::run(service_fn(|event| gateway::handle(&router, event))).await
}

/// The routes with all that surrounds them, as the environment sets it.
pub fn router(routes: OpenApiRouter, store: Option<Store>) -> Result<axum::Router, Error> {
    let cors: Cors = std::env::var("THINGSTEAD_CORS_ORIGINS")
        .unwrap_or_default()
        .parse()?;
    Ok(with_server_middleware(
        with_request_middleware(routes, store),
        &cors,
    ))
}
