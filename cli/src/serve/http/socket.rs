//! A TCP stream that reports its progress to its [`Connection`].

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

use super::connection::{Connection, Phase};

const MAX_DRAINED_BYTES: usize = 64 << 20;

pub fn configure(stream: &TcpStream) {
    stream.set_nodelay(true).ok();
    // Limit the unsent bytes in the kernel. Otherwise it queues megabytes of a reply, and a slow
    // reader looks as if it read nothing.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(stream)
        .set_tcp_notsent_lowat(32 << 10)
        .ok();
}

/// Reads and discards the rest of a refused body. Closing a socket with unread bytes resets the
/// connection, so a client that sends its whole body before it reads would never see the error
/// reply.
pub async fn drain(stream: &TcpStream, connection: &Connection) {
    connection.enter(Phase::Draining);
    let mut drained = 0;
    while drained < MAX_DRAINED_BYTES && stream.readable().await.is_ok() {
        match stream.try_read(&mut [0; 16 << 10]) {
            Ok(bytes @ 1..) => {
                connection.record_read(bytes);
                drained += bytes;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(_) | Err(_) => return,
        }
        tokio::task::consume_budget().await;
    }
}

/// The stream that hyper reads and writes. Each transfer is recorded in `connection`.
pub struct Socket<'a> {
    pub stream: &'a mut TcpStream,
    pub connection: &'a Connection,
}

impl Socket<'_> {
    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(&mut *self.stream)
    }
}

impl AsyncRead for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(self.stream().poll_read(cx, buffer))?;
        self.connection.record_read(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.stream().poll_write_vectored(cx, slices);
        let bytes = match written {
            Poll::Ready(Ok(bytes)) => bytes,
            _ => 0,
        };
        self.connection.record_write(bytes);
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.connection.record_flush();
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
