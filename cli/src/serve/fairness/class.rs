//! What a request is likely to cost, as far as its route and its body's size tell.

use axum::{
    extract::MatchedPath,
    http::{Method, request::Parts},
};

/// A write up to this size has a few dozen readings at most.
const MAX_BRIEF_BYTES: usize = 1 << 10;
/// A larger write, once unpacked, is a batch.
const MAX_WRITE_BYTES: usize = 16 << 10;
/// How the routes end that take readings by POST.
const WRITE_ROUTES: [&str; 9] = [
    "/metrics",
    "/metrics/raw",
    "/telemetry",
    "/write",
    "/write_lp",
    "/integrations/chirpstack",
    "/integrations/ttn",
    "/integrations/ttn/{event}",
    "/bulk_update.json",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestClass {
    /// A few readings.
    Write,
    /// Many readings.
    Batch,
    Read,
    /// Any other change, and signing in.
    Other,
    /// It mostly sleeps, and each device may have one open.
    LongPoll,
}

impl RequestClass {
    pub fn of(parts: &Parts, body: &[u8]) -> Self {
        let route = parts
            .extensions
            .get::<MatchedPath>()
            .map_or("", MatchedPath::as_str);
        // ThingSpeak also writes by GET, and InfluxDB also reads by POST.
        let is_write = matches!(route, "/update" | "/update.json")
            || (parts.method == Method::POST
                && WRITE_ROUTES.iter().any(|end| route.ends_with(end)));
        if is_write {
            if unpacked_size(body) <= MAX_WRITE_BYTES {
                Self::Write
            } else {
                Self::Batch
            }
        } else if route.ends_with("/attributes/updates") && body.is_empty() {
            Self::LongPoll
        } else if parts.method.is_safe() || route.ends_with("/query") {
            Self::Read
        } else {
            Self::Other
        }
    }

    /// Whether the request is certain to keep a thread only briefly. The size that gzip states can be a lie.
    pub fn is_brief(self, body: &[u8]) -> bool {
        self == Self::Write && body.len() <= MAX_BRIEF_BYTES && !is_gzip(body)
    }
}

fn is_gzip(body: &[u8]) -> bool {
    body.starts_with(&[0x1f, 0x8b])
}

/// For gzip, this is what its last four bytes state.
fn unpacked_size(body: &[u8]) -> usize {
    let stated = body
        .last_chunk()
        .filter(|_| is_gzip(body))
        .map_or(0, |size| u32::from_le_bytes(*size));
    body.len().max(stated as usize)
}
