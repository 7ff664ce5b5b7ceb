//! Serves the DynamoDB protocol on a TCP port. As in the API, a reply waits until the writes are on
//! the disk.
//!
//! `dynoxide`'s server has no hook before a call, or between a write and its reply. It therefore
//! listens on a private loopback port, and this module relays calls to that port.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use dynoxide::actions::describe_table::DescribeTableRequest;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    Request, Response, StatusCode,
    body::{Bytes, Incoming},
    client::conn::http1::{SendRequest, handshake},
    header::{CONTENT_LENGTH, CONTENT_TYPE, EXPECT, TRANSFER_ENCODING},
    http::request::Parts,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Mutex,
};

use crate::{Error, Syncer, describe, dispatch::dispatch, engine::Engine, page};

/// DynamoDB's limit on the size of a request.
const MAX_BODY_BYTES: usize = 16 << 20;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Reply = Response<Full<Bytes>>;

pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    syncer: Syncer,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Result<(), Error> {
    let to_error = |error: io::Error| Error::Serve(format!("cannot listen on loopback: {error}"));
    let private_listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .await
        .map_err(to_error)?;
    let address = private_listener.local_addr().map_err(to_error)?;
    let mut server = std::pin::pin!(dynoxide::server::serve_with_shutdown(
        private_listener,
        engine.database.clone(),
        stop
    ));
    loop {
        tokio::select! {
            ended = &mut server => return ended.map_err(Error::Serve),
            accepted = listener.accept() => match accepted {
                Ok((client, _)) => {
                    let relay = Relay { address, engine: engine.clone(), syncer: syncer.clone(), server: Mutex::default() };
                    tokio::spawn(relay.run(client));
                }
                // Errors such as "too many open files" are temporary, so retry.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
}

/// Serves one client's connection.
struct Relay {
    /// The address of `dynoxide`'s server.
    address: SocketAddr,
    engine: Engine,
    syncer: Syncer,
    /// The connection to `dynoxide`'s server, opened on first use.
    server: Mutex<Option<SendRequest<Full<Bytes>>>>,
}

/// How a request is handled.
enum Route {
    /// Send the request to `dynoxide`'s server with this body.
    Forward(Bytes),
    /// Reply with this body, without calling `dynoxide`'s server.
    Answered(Vec<u8>),
}

impl Relay {
    /// Serves requests until the connection ends. A failure closes the connection without a reply.
    async fn run(self, client: TcpStream) {
        client.set_nodelay(true).ok();
        let relay = Arc::new(self);
        let service = service_fn(move |request| relay.clone().handle(request));
        http1::Builder::new()
            .half_close(true)
            .serve_connection(TokioIo::new(client), service)
            .await
            .ok();
    }

    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, BoxError> {
        let (head, body) = request.into_parts();
        let body = match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return reply(StatusCode::PAYLOAD_TOO_LARGE, Vec::new());
            }
            Err(error) => return Err(error),
        };
        let target = head
            .headers
            .get("x-amz-target")
            .and_then(|target| target.to_str().ok())
            .unwrap_or_default();
        let operation = target.rsplit('.').next().unwrap_or_default().to_owned();
        let engine = self.engine.clone();
        match tokio::task::spawn_blocking(move || route(&engine, &operation, body)).await? {
            Route::Forward(body) => self.forward_and_sync(head, body).await,
            Route::Answered(body) => reply(StatusCode::OK, body),
        }
    }

    async fn forward_and_sync(&self, mut head: Parts, body: Bytes) -> Result<Reply, BoxError> {
        for name in [CONTENT_LENGTH, TRANSFER_ENCODING, EXPECT] {
            head.headers.remove(name);
        }
        let (head, body) = self
            .forward(Request::from_parts(head, Full::new(body)))
            .await?
            .into_parts();
        let body = body.collect().await?.to_bytes();
        // The relay does not distinguish reads from writes, so it syncs after every request.
        self.syncer.record_write();
        self.syncer.wait().await?;
        if head.status.is_server_error()
            && let Some(error) = self.engine.health.diagnose(&String::from_utf8_lossy(&body))
        {
            return reply(head.status, error.to_json().into_bytes());
        }
        Ok(Response::from_parts(head, Full::new(body)))
    }

    async fn forward(&self, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, BoxError> {
        let mut server = self.server.lock().await;
        if let Some(sender) = server.as_mut()
            && sender.ready().await.is_ok()
        {
            return Ok(sender.send_request(request).await?);
        }
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(server.insert(sender).send_request(request).await?)
    }
}

/// Answers or rewrites the calls for which `dynoxide` would read a whole table or partition.
fn route(engine: &Engine, operation: &str, body: Bytes) -> Route {
    let is_large = |request: DescribeTableRequest| {
        describe::is_too_large_to_count(&engine.storage(), &request.table_name).unwrap_or(false)
    };
    if operation == "DescribeTable"
        && serde_json::from_slice(&body).is_ok_and(is_large)
        && let Ok(description) = dispatch(engine, operation, &body)
    {
        return Route::Answered(description);
    }
    let narrowed = page::narrow(engine, operation, &body);
    Route::Forward(narrowed.map_or(body, Bytes::from))
}

fn reply(status: StatusCode, body: Vec<u8>) -> Result<Reply, BoxError> {
    Ok(Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "application/x-amz-json-1.0")
        .body(body.into())?)
}
