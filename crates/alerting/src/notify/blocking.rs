//! Runs the blocking HTTP and SMTP clients from async code.

use super::error::{SendError, TIMEOUT};

/// Runs `send` on a thread of its own, so that a slow receiver delays nothing else. After a timeout
/// the thread is abandoned, and may keep running.
pub(super) async fn run_blocking(
    send: impl FnOnce() -> Result<(), SendError> + Send + 'static,
) -> Result<(), SendError> {
    match tokio::time::timeout(TIMEOUT, tokio::task::spawn_blocking(send)).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(SendError::internal()),
        Err(_) => Err(SendError::timeout()),
    }
}
