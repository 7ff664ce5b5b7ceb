//! Makes `/health` fail once the embedded store is known to be damaged.

use anyhow::Result;
use axum::{
    Router,
    extract::Request,
    http::StatusCode,
    middleware::{Next, from_fn},
    response::IntoResponse,
};
use embedded::{Health, Verifier};
use web::Problem;

use super::Shutdown;

/// Makes `/health` reply with 503 once damage is known. Other requests are still served, so that
/// the intact data can be read and backed up.
pub fn fail_when_damaged(router: Router, health: Health) -> Router {
    router.layer(from_fn(move |request: Request, next: Next| {
        let failure = health
            .failure()
            .filter(|_| request.uri().path() == "/health");
        async move {
            match failure {
                Some(detail) => Problem::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    Problem::STORE_DAMAGED,
                    detail,
                )
                .into_response(),
                None => next.run(request).await,
            }
        }
    }))
}

/// Checks the store for damage until the shutdown.
pub async fn verify(verifier: Verifier, shutdown: Shutdown) -> Result<()> {
    tokio::select! {
        ended = verifier.run() => Ok(ended?),
        () = shutdown.requested() => Ok(()),
    }
}
