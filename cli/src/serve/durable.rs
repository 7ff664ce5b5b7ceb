//! Delays each reply until the embedded store has synced its writes to disk.

use axum::{
    Router,
    middleware::map_response,
    response::{IntoResponse, Response},
};
use embedded::Syncer;
use store::Error;
use web::Problem;

/// Makes each request wait for one sync, however many writes it made. A request that only reads
/// also waits while other writes are unsynced, so that no reply shows data that a power cut could
/// undo.
pub fn reply_after_sync(router: Router, syncer: Syncer) -> Router {
    router.layer(map_response(move |response: Response| {
        let syncer = syncer.clone();
        async move {
            let Err(error) = syncer.wait().await else {
                return response;
            };
            tracing::error!(%error, "no request is acknowledged until the server is restarted");
            let detail =
                "the server's disk failed to store a write; its operator has to restart it";
            Problem::from(Error::Unavailable(detail.into())).into_response()
        }
    }))
}
