//! Classifies a request by its likely cost, judging by its route and the size of its body.

use axum::{
    extract::MatchedPath,
    http::{Method, request::Parts},
};

/// A write up to this size has a few dozen readings at most.
const MAX_BRIEF_BYTES: usize = 1 << 10;
/// A write that is larger than this after decompression is a batch.
const MAX_WRITE_BYTES: usize = 16 << 10;
/// The suffixes of the routes that accept readings by POST.
const WRITE_ROUTE_SUFFIXES: [&str; 9] = [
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

/// A kind of request. A tenant has separate slots for each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestClass {
    /// A write of a few readings.
    Write,
    /// A write of many readings.
    Batch,
    Read,
    /// Any other change, and signing in.
    Other,
    /// A long poll. It mostly sleeps and each device may have one open, so it needs no slot.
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
                && WRITE_ROUTE_SUFFIXES
                    .iter()
                    .any(|suffix| route.ends_with(suffix)));
        if is_write {
            if decompressed_size(body) <= MAX_WRITE_BYTES {
                Self::Write
            } else {
                Self::Batch
            }
        } else if route.ends_with("/attributes/updates") && body.is_empty() {
            Self::LongPoll
        } else if parts.method.is_safe()
            || route.ends_with("/query")
            || route.ends_with("/rule-preview")
            || route.ends_with("/widget-preview")
        {
            Self::Read
        } else {
            Self::Other
        }
    }

    /// Whether the request is certain to occupy a thread only briefly. A gzip body never is,
    /// because its stated size can be false.
    pub fn is_brief(self, body: &[u8]) -> bool {
        self == Self::Write && body.len() <= MAX_BRIEF_BYTES && !is_gzip(body)
    }
}

fn is_gzip(body: &[u8]) -> bool {
    body.starts_with(&[0x1f, 0x8b])
}

/// The size of the body after decompression. For gzip, this trusts the size in the last four bytes.
fn decompressed_size(body: &[u8]) -> usize {
    let stated = body
        .last_chunk()
        .filter(|_| is_gzip(body))
        .map_or(0, |size| u32::from_le_bytes(*size));
    body.len().max(stated as usize)
}
