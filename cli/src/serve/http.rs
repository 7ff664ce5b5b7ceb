//! Serves a router over HTTP/1.1.

use std::time::Duration;

use anyhow::Result;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::Stop;

/// A connection that is silent for so long is closed, since a device that loses power never does that.
const IDLE: Duration = Duration::from_secs(600);

/// After the stop it takes no new request, and ends when the running ones have.
pub async fn serve(listener: TcpListener, router: Router, stop: Stop) -> Result<()> {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => drop(connections.spawn(converse(socket, router.clone(), stop.clone()))),
                // Such as too many open files, which passes.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            Some(_) = connections.join_next() => {}
            () = stop.requested() => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
    Ok(())
}

async fn converse(socket: TcpStream, router: Router, stop: Stop) {
    socket.set_nodelay(true).ok();
    // ThingSpeak's Arduino library looks for the exact bytes `Content-Length:`, and `axum::serve` writes lower case.
    let connection = http1::Builder::new()
        .title_case_headers(true)
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = connection.as_mut() => {}
        () = stop.requested() => {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    }
}
