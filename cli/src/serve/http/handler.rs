//! One request and its reply. Like API Gateway, the server has the whole body before the router sees the request.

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
    quota_owner::{Credentials, Tenant},
};

/// A body up to this size needs no token and no room in the budget, so that no crowd keeps a device's reading out.
const MAX_SMALL_BODY_BYTES: usize = 32 << 10;
/// A reply up to this size needs no room in the budget.
const MAX_SMALL_REPLY_BYTES: usize = 64 << 10;
/// A body of unknown length reserves this much first, and the rest of the limit once it outgrows that.
const FIRST_RESERVATION_BYTES: usize = 256 << 10;
/// A small body that takes longer has its sender looked up, so that its connection counts as that tenant's.
const SLOW_BODY: Duration = Duration::from_millis(250);

pub struct RequestHandler {
    router: Router,
    store: Store,
    buffers: Arc<Buffers>,
}

/// The request that is being answered.
struct Sender<'a> {
    connection: &'a Arc<Connection>,
    credentials: Credentials,
}

/// Bytes that count against the budget for as long as they are in memory.
#[derive(Default)]
struct Counted<T> {
    bytes: T,
    reservations: Vec<Reservation>,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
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
        let received = self.receive(&sender, body).await;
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
        // The reply to a change is never withheld, since the change has been made.
        if is_query
            && response
                .body()
                .size_hint()
                .upper()
                .is_none_or(|bytes| bytes > MAX_SMALL_REPLY_BYTES as u64)
        {
            response = self
                .count_reply(&sender, response)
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

    async fn receive(&self, sender: &Sender<'_>, mut body: Incoming) -> Result<Bytes, Problem> {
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

        let mut received = Counted::<Vec<u8>>::default();
        let mut reserved = 0;
        let mut slow = pin!(tokio::time::sleep(SLOW_BODY));
        loop {
            let frame = tokio::select! {
                biased;
                frame = body.frame() => frame,
                () = &mut slow, if !is_identified => {
                    is_identified = true;
                    // If the store is failing, the handler will say so.
                    self.identify(sender).await.ok();
                    continue;
                }
                () = connection.body_is_overdue() => return Err(too_slow()),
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
            // Room is taken only for a body that has started to come, so a promise of one costs nothing.
            if length > reserved.max(MAX_SMALL_BODY_BYTES) {
                let guess = if length <= FIRST_RESERVATION_BYTES {
                    FIRST_RESERVATION_BYTES
                } else {
                    MAX_BODY_BYTES
                };
                let needed = declared.unwrap_or(guess);
                // Otherwise bodies that have yet to grow could fill the share, and all wait for each other.
                let headroom = declared.unwrap_or(MAX_BODY_BYTES) - needed;
                let tenant = self.admit_large_body(sender).await?;
                let reservation = self
                    .buffers
                    .reserve(&tenant, connection, needed - reserved, headroom)
                    .await;
                received.reservations.push(reservation.ok_or_else(no_room)?);
                received.bytes.reserve_exact(needed - received.bytes.len());
                reserved = needed;
            }
            received.bytes.extend_from_slice(&data);
        }
    }

    async fn identify(&self, sender: &Sender<'_>) -> Result<Tenant, Problem> {
        // Boxed, since every connection's task would otherwise have room for the SDK's large futures.
        let tenant = Box::pin(sender.credentials.tenant(&self.store)).await?;
        sender.connection.set_tenant(tenant.clone());
        Ok(tenant)
    }

    async fn admit_large_body(&self, sender: &Sender<'_>) -> Result<Tenant, Problem> {
        let tenant = self.identify(sender).await?;
        if tenant == Tenant::Anonymous && !sender.credentials.may_be_in_body {
            let detail = "a body of more than 32 KiB needs a valid token";
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthenticated",
                detail,
            ));
        }
        Ok(tenant)
    }

    /// Holds a large reply against the budget until the client has read it.
    async fn count_reply(
        &self,
        sender: &Sender<'_>,
        response: Response,
    ) -> Result<Response, Problem> {
        let (parts, body) = response.into_parts();
        // This compresses the reply, if that was asked for, and so frees the original.
        let bytes = to_bytes(body, usize::MAX)
            .await
            .map_err(|error| Error::Storage(error.to_string()))?;
        let mut reservations = Vec::new();
        if bytes.len() > MAX_SMALL_REPLY_BYTES {
            let tenant = self.identify(sender).await?;
            // What needs no token is one of the console's files, which no crowd should be able to withhold.
            if tenant != Tenant::Anonymous || sender.credentials.may_be_in_body {
                let reservation =
                    self.buffers
                        .try_reserve(&tenant, sender.connection, bytes.len(), 0);
                reservations.push(reservation.ok_or_else(no_room)?);
            }
        }
        Ok(Response::from_parts(
            parts,
            Bytes::from_owner(Counted {
                bytes,
                reservations,
            })
            .into(),
        ))
    }
}

fn too_slow() -> Problem {
    let detail =
        "the body stopped coming, or came too slowly; nothing of it is stored, so send it again";
    Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", detail)
}

fn no_room() -> Problem {
    Error::Unavailable(
        "too many large bodies and replies are under way; try again, with fewer at once".into(),
    )
    .into()
}
