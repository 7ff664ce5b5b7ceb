//! Holds each reply back until the embedded store has put its writes on the disk.

use axum::{
    Router,
    middleware::map_response,
    response::{IntoResponse, Response},
};
use embedded::Syncer;
use store::Error;
use web::Problem;

/// A request waits once, however many calls it made. One that only reads waits too while other
/// writes are unsynced, so that no reply shows what a power cut could take back.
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
