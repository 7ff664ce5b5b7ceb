//! Serves a router over HTTP/1.1, and limits the time, memory and open files that clients can take
//! up.

mod buffers;
mod connection;
mod deadline;
mod handler;
mod log_limit;
mod pool;
mod quota_owner;
mod socket;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use axum::Router;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use store::Store;
use tokio::net::{TcpListener, TcpStream};

use self::{handler::RequestHandler, log_limit::LogLimit, pool::Pool, socket::Socket};
use super::Shutdown;

pub(super) use self::connection::Connection;
pub use self::deadline::Deadline;

/// The size limit of a request's line and headers, and so of each connection's read buffer. A URI
/// can have up to 64 KiB.
const MAX_HEAD_BYTES: usize = 72 << 10;
const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// Accepts connections until the shutdown, and then waits for the running requests to finish.
///
/// `client_timeout` is how long a client may be silent in the middle of a request.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    store: Store,
    client_timeout: Duration,
    shutdown: Shutdown,
) -> Result<()> {
    let handler = Arc::new(RequestHandler::new(router, store, client_timeout));
    let mut pool = Pool::new();
    let mut failure_log = LogLimit::default();
    loop {
        pool.make_room();
        tokio::select! {
            accepted = listener.accept(), if pool.has_room() => match accepted {
                Ok((stream, _)) => {
                    let connection = Arc::new(Connection::new(client_timeout));
                    let task = serve_connection(stream, connection.clone(), handler.clone(), shutdown.clone());
                    pool.spawn(connection, task);
                }
                Err(error) => {
                    if failure_log.allow() {
                        tracing::error!(%error, "cannot accept a connection; trying again");
                    }
                    if pool::is_out_of_files(&error) {
                        pool.evict_one();
                    }
                    tokio::time::sleep(ACCEPT_RETRY_INTERVAL).await;
                }
            },
            () = tokio::time::sleep(ACCEPT_RETRY_INTERVAL), if !pool.has_room() => {}
            Some(()) = pool.join_next() => {}
            () = shutdown.requested() => break,
        }
    }
    drop(listener);
    while pool.join_next().await.is_some() {}
    Ok(())
}

/// Serves one connection until it closes, times out or is evicted.
async fn serve_connection(
    mut stream: TcpStream,
    connection: Arc<Connection>,
    handler: Arc<RequestHandler>,
    shutdown: Shutdown,
) {
    socket::configure(&stream);
    let serving = async {
        answer_requests(&mut stream, &connection, &handler, &shutdown).await;
        if connection.has_unread_body() {
            tokio::select! {
                () = socket::drain(&stream, &connection) => {}
                () = shutdown.requested() => {}
            }
        }
    };
    tokio::select! {
        // Read the bytes that have arrived before checking the deadline, so that a busy server does
        // not blame the client for its own delay.
        biased;
        () = serving => {}
        () = connection.should_close() => {}
    }
}

async fn answer_requests(
    stream: &mut TcpStream,
    connection: &Arc<Connection>,
    handler: &Arc<RequestHandler>,
    shutdown: &Shutdown,
) {
    let service = service_fn(|request| {
        let handler = handler.clone();
        let connection = connection.clone();
        async move { Ok::<_, Infallible>(handler.handle(&connection, request).await) }
    });
    // ThingSpeak's Arduino library looks for the exact bytes `Content-Length:`, but `axum::serve`
    // writes header names in lower case.
    let http = http1::Builder::new()
        .title_case_headers(true)
        .max_buf_size(MAX_HEAD_BYTES)
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(Socket { stream, connection }), service);
    let mut http = pin!(http);
    tokio::select! {
        _ = http.as_mut() => {}
        () = shutdown.requested() => {
            http.as_mut().graceful_shutdown();
            http.await.ok();
        }
    }
}
