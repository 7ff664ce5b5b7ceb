//! Reads the headers that describe a request's body.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderName, header};

/// The media type in `Content-Type`, in lower case and without parameters. It is empty if the
/// header is missing.
///
/// A strict parser such as the `mime` crate would refuse values that devices send, such as `json`
/// or `application/json; utf-8`.
pub(crate) fn media_type(headers: &HeaderMap) -> String {
    without_parameters(&header_text(headers, header::CONTENT_TYPE))
}

/// The value of `Content-Encoding`, in lower case. It is empty if the header is missing.
pub(crate) fn content_encoding(headers: &HeaderMap) -> String {
    without_parameters(&header_text(headers, header::CONTENT_ENCODING))
}

/// Whether the media type says nothing about the format. Form encoding counts as generic, because
/// curl sends it by default.
pub(crate) fn is_generic(media_type: &str) -> bool {
    matches!(
        media_type,
        "" | "application/x-www-form-urlencoded" | "application/octet-stream" | "text/plain"
    )
}

fn header_text(headers: &HeaderMap, name: HeaderName) -> Cow<'_, str> {
    headers
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .unwrap_or_default()
}

fn without_parameters(value: &str) -> String {
    let before_parameters = value.split(';').next().unwrap_or_default();
    before_parameters.trim().to_ascii_lowercase()
}
