//! The DynamoDB protocol on a port, where a reply follows the sync as it does in the API.
//!
//! `dynoxide`'s server has no hook between a write and its reply. So it listens on a private loopback
//! port, and its replies are relayed from there.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use dynoxide::Database;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::{Error, Syncer};

const BUFFER_BYTES: usize = 256 * 1024;

pub async fn serve(
    listener: TcpListener,
    database: Database,
    syncer: Syncer,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Result<(), Error> {
    let failed = |error: io::Error| Error::Serve(format!("cannot listen on loopback: {error}"));
    let inner = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
    let address = inner.local_addr().map_err(failed)?;
    let mut server = std::pin::pin!(dynoxide::server::serve_with_shutdown(inner, database, stop));
    loop {
        tokio::select! {
            ended = &mut server => return ended.map_err(Error::Serve),
            accepted = listener.accept() => match accepted {
                Ok((client, _)) => drop(tokio::spawn(relay(client, address, syncer.clone()))),
                // Such as too many open files, which passes.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
}

/// A failure closes the connection, so the client gets no reply.
async fn relay(mut client: TcpStream, server: SocketAddr, syncer: Syncer) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let (from_server, mut to_server) = server.split();
    let requests = async {
        tokio::io::copy(&mut from_client, &mut to_server).await?;
        to_server.shutdown().await
    };
    let replies = async {
        let mut from_server = BufReader::with_capacity(BUFFER_BYTES, from_server);
        loop {
            let bytes = from_server.fill_buf().await?;
            let length = bytes.len();
            if length == 0 {
                return to_client.shutdown().await;
            }
            // The relay does not parse requests, so it takes each for a write.
            syncer.note_write();
            syncer.wait().await.map_err(io::Error::other)?;
            to_client.write_all(bytes).await?;
            from_server.consume(length);
        }
    };
    tokio::try_join!(requests, replies).map(drop)
}
