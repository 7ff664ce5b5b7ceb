//! Serves a router over HTTP/1.1, within limits on what clients can hold: time, memory and open files.

mod buffers;
mod connection;
mod deadline;
mod handler;
mod pool;
mod quota_owner;
mod socket;

use std::{
    convert::Infallible,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use axum::Router;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use store::Store;
use tokio::net::{TcpListener, TcpStream};

use self::{handler::RequestHandler, pool::Pool, socket::Socket};
use super::Shutdown;

pub(super) use self::connection::Connection;
pub use self::deadline::Deadline;

/// Bounds a request's line and headers, and so the read buffer of each connection. The longest URI has 64 KiB.
const MAX_HEAD_BYTES: usize = 72 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// After the stop it takes no new request, and ends when the running ones have.
///
/// `client_timeout` is how long a client may be silent in the middle of a request.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    store: Store,
    client_timeout: Duration,
    stop: Shutdown,
) -> Result<()> {
    let exchange = Arc::new(RequestHandler::new(router, store, client_timeout));
    let mut pool = Pool::new();
    let mut failure_log = LogLimit::default();
    loop {
        pool.make_room();
        tokio::select! {
            accepted = listener.accept(), if pool.has_room() => match accepted {
                Ok((stream, _)) => {
                    let connection = Arc::new(Connection::new(client_timeout));
                    pool.spawn(connection.clone(), converse(stream, connection, exchange.clone(), stop.clone()));
                }
                Err(error) => {
                    if failure_log.is_due() {
                        tracing::error!(%error, "cannot accept a connection; trying again");
                    }
                    if pool::is_out_of_files(&error) {
                        pool.evict_one();
                    }
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
            () = tokio::time::sleep(ACCEPT_RETRY), if !pool.has_room() => {}
            Some(()) = pool.join_next() => {}
            () = stop.requested() => break,
        }
    }
    drop(listener);
    while pool.join_next().await.is_some() {}
    Ok(())
}

async fn converse(
    mut stream: TcpStream,
    connection: Arc<Connection>,
    exchange: Arc<RequestHandler>,
    stop: Shutdown,
) {
    socket::configure(&stream);
    let whole = async {
        answer_requests(&mut stream, &connection, &exchange, &stop).await;
        if connection.has_unread_body() {
            tokio::select! {
                () = socket::drain(&stream, &connection) => {}
                () = stop.requested() => {}
            }
        }
    };
    tokio::select! {
        // On a busy machine, bytes that have arrived count before a deadline that has passed.
        biased;
        () = whole => {}
        () = connection.should_close() => {}
    }
}

async fn answer_requests(
    stream: &mut TcpStream,
    connection: &Arc<Connection>,
    exchange: &Arc<RequestHandler>,
    stop: &Shutdown,
) {
    let service = service_fn(|request| {
        let exchange = exchange.clone();
        let connection = connection.clone();
        async move { Ok::<_, Infallible>(exchange.handle(&connection, request).await) }
    });
    // ThingSpeak's Arduino library looks for the exact bytes `Content-Length:`, and `axum::serve` writes lower case.
    let http = http1::Builder::new()
        .title_case_headers(true)
        .max_buf_size(MAX_HEAD_BYTES)
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(Socket { stream, connection }), service);
    let mut http = pin!(http);
    tokio::select! {
        _ = http.as_mut() => {}
        () = stop.requested() => {
            http.as_mut().graceful_shutdown();
            http.await.ok();
        }
    }
}

/// Keeps a message that clients can provoke from flooding the log.
#[derive(Default)]
struct LogLimit {
    last: Option<Instant>,
}

impl LogLimit {
    fn is_due(&mut self) -> bool {
        let is_due = self.last.is_none_or(|last| last.elapsed() >= LOG_INTERVAL);
        if is_due {
            self.last = Some(Instant::now());
        }
        is_due
    }
}
