//! Handles one request and its reply. Like API Gateway, the server receives the whole body before
//! the router sees the request.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes, HttpBody, to_bytes},
    http::{HeaderValue, Method, Request, StatusCode, header},
    response::{IntoResponse, Response},
};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use store::{Error, Store};
use tower::ServiceExt;
use web::{MAX_BODY_BYTES, Problem, RefusedBody};

use super::{
    buffers::{Buffers, Reservation},
    connection::{Connection, Phase},
    quota_owner::{Credentials, QuotaOwner},
};

/// A body up to this size needs no token and no reserved memory, so that a flood of other requests
/// cannot lock out a device's reading.
const MAX_SMALL_BODY_BYTES: usize = 32 << 10;
/// A reply up to this size needs no reserved memory.
const MAX_SMALL_REPLY_BYTES: usize = 64 << 10;
/// A body of unknown length first reserves this much. If it grows larger, it reserves the maximum
/// size of a body.
const FIRST_RESERVATION_BYTES: usize = 256 << 10;
/// If a small body takes longer than this, its sender is looked up, so that the connection counts
/// against the sender's quota.
const SLOW_BODY_TIME: Duration = Duration::from_millis(250);

/// Passes requests to the router, and keeps their bodies and replies within the memory budget.
pub struct RequestHandler {
    router: Router,
    store: Store,
    buffers: Arc<Buffers>,
}

/// The connection and the credentials of the request that is being handled.
struct Sender<'a> {
    connection: &'a Arc<Connection>,
    credentials: Credentials,
}

/// Bytes with their reservations, which are released when the bytes are dropped.
#[derive(Default)]
struct Reserved<T> {
    bytes: T,
    reservations: Vec<Reservation>,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Reserved<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl RequestHandler {
    pub fn new(router: Router, store: Store, client_timeout: Duration) -> Self {
        Self {
            router,
            store,
            buffers: Buffers::new(client_timeout),
        }
    }

    /// A request whose body is refused still goes to the router, with a [`RefusedBody`] extension,
    /// so that the error reply has the format of the route's protocol.
    pub async fn handle(
        &self,
        connection: &Arc<Connection>,
        request: Request<Incoming>,
    ) -> Response {
        let (mut parts, body) = request.into_parts();
        let sender = Sender {
            connection,
            credentials: Credentials::of(&parts),
        };
        let received = self.receive_body(&sender, body).await;
        let is_refused = received.is_err();
        let body = received.unwrap_or_else(|problem| {
            if problem.status() != StatusCode::REQUEST_TIMEOUT {
                connection.record_unread_body();
            }
            parts.extensions.insert(RefusedBody(problem));
            Bytes::new()
        });

        parts.extensions.insert(connection.clone());
        let is_get = matches!(parts.method, Method::GET | Method::HEAD);
        let is_query = is_get || parts.uri.path().ends_with("/query");
        connection.enter(if is_get {
            Phase::Querying
        } else {
            Phase::Changing
        });
        let Ok(mut response) = self
            .router
            .clone()
            .oneshot(Request::from_parts(parts, Body::from(body)))
            .await;
        let max_reply_bytes = response.body().size_hint().upper();
        let may_be_large = max_reply_bytes.is_none_or(|bytes| bytes > MAX_SMALL_REPLY_BYTES as u64);
        // The reply to a change is never refused for lack of memory, because the change is made.
        if is_query && may_be_large {
            response = self
                .reserve_for_reply(&sender, response)
                .await
                .unwrap_or_else(IntoResponse::into_response);
        }
        if is_refused {
            response
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        connection.enter(Phase::Reply);
        response
    }

    async fn receive_body(
        &self,
        sender: &Sender<'_>,
        mut body: Incoming,
    ) -> Result<Bytes, Problem> {
        if body.is_end_stream() {
            return Ok(Bytes::new());
        }
        let connection = sender.connection;
        connection.enter(Phase::Body);
        let declared = body
            .size_hint()
            .exact()
            .map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        if declared > Some(MAX_BODY_BYTES) {
            return Err(Problem::body_too_large());
        }
        let mut is_identified = declared > Some(MAX_SMALL_BODY_BYTES);
        if is_identified {
            self.admit_large_body(sender).await?;
        }

        let mut received = Reserved::<Vec<u8>>::default();
        let mut reserved = 0;
        let mut slow_body_timer = pin!(tokio::time::sleep(SLOW_BODY_TIME));
        loop {
            let frame = tokio::select! {
                biased;
                frame = body.frame() => frame,
                () = &mut slow_body_timer, if !is_identified => {
                    is_identified = true;
                    // If the store is unavailable, the route's handler will report that.
                    self.identify(sender).await.ok();
                    continue;
                }
                () = connection.body_timed_out() => return Err(too_slow()),
            };
            let Some(frame) = frame else {
                return Ok(Bytes::from_owner(received));
            };
            let Ok(data) = frame.map_err(|_| Problem::body_truncated())?.into_data() else {
                continue;
            };
            let length = received.bytes.len() + data.len();
            if length > MAX_BODY_BYTES {
                return Err(Problem::body_too_large());
            }
            // Memory is reserved only once the bytes arrive, so a declared length alone takes none.
            if length > reserved.max(MAX_SMALL_BODY_BYTES) {
                let needed = declared.unwrap_or(guess_body_size(length));
                // Leave room for the body to grow. Otherwise bodies of unknown length could fill
                // the quota, and all wait for each other.
                let headroom = declared.unwrap_or(MAX_BODY_BYTES) - needed;
                let owner = self.admit_large_body(sender).await?;
                let reservation = self
                    .buffers
                    .reserve(&owner, connection, needed - reserved, headroom)
                    .await;
                received
                    .reservations
                    .push(reservation.ok_or_else(out_of_memory_budget)?);
                received.bytes.reserve_exact(needed - received.bytes.len());
                reserved = needed;
            }
            received.bytes.extend_from_slice(&data);
        }
    }

    /// Looks up the sender, and makes the connection count against the sender's quota.
    async fn identify(&self, sender: &Sender<'_>) -> Result<QuotaOwner, Problem> {
        // Boxed, because every connection's task would otherwise be as large as the SDK's futures.
        let owner = Box::pin(sender.credentials.quota_owner(&self.store)).await?;
        sender.connection.set_quota_owner(owner.clone());
        Ok(owner)
    }

    /// Identifies the sender, and refuses an anonymous sender unless the key may be in the body.
    async fn admit_large_body(&self, sender: &Sender<'_>) -> Result<QuotaOwner, Problem> {
        let owner = self.identify(sender).await?;
        if owner == QuotaOwner::Anonymous && !sender.credentials.key_may_be_in_body {
            let detail = "a body of more than 32 KiB needs a valid token";
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthenticated",
                detail,
            ));
        }
        Ok(owner)
    }

    /// Counts a large reply against the memory budget until the client has read it.
    async fn reserve_for_reply(
        &self,
        sender: &Sender<'_>,
        response: Response,
    ) -> Result<Response, Problem> {
        let (parts, body) = response.into_parts();
        // Reading the body compresses it, if the client asked for that, and frees the original.
        let bytes = to_bytes(body, usize::MAX)
            .await
            .map_err(|error| Error::Storage(error.to_string()))?;
        let mut reservations = Vec::new();
        if bytes.len() > MAX_SMALL_REPLY_BYTES {
            let owner = self.identify(sender).await?;
            // A large reply that needs no token is one of the console's files. These reserve no
            // memory, so that a flood of requests cannot make the console unavailable.
            if owner != QuotaOwner::Anonymous || sender.credentials.key_may_be_in_body {
                let reservation =
                    self.buffers
                        .try_reserve(&owner, sender.connection, bytes.len(), 0);
                reservations.push(reservation.ok_or_else(out_of_memory_budget)?);
            }
        }
        let body = Bytes::from_owner(Reserved {
            bytes,
            reservations,
        });
        Ok(Response::from_parts(parts, body.into()))
    }
}

/// How much to reserve for a body of unknown length, of which `received_bytes` have arrived.
fn guess_body_size(received_bytes: usize) -> usize {
    if received_bytes <= FIRST_RESERVATION_BYTES {
        FIRST_RESERVATION_BYTES
    } else {
        MAX_BODY_BYTES
    }
}

fn too_slow() -> Problem {
    let detail =
        "the body stopped coming, or came too slowly; nothing of it is stored, so send it again";
    Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", detail)
}

fn out_of_memory_budget() -> Problem {
    Error::Unavailable(
        "too many large bodies and replies are under way; try again, with fewer at once".into(),
    )
    .into()
}
